#include "engine/write_back.h"

#include "engine/encoding.h"

int64_t record_rank(const struct record *record)
{
    return record->revision + (record_has_other_owner(record) ? INT64_C(1) << 48 : 0);
}

enum write_back write_back_decide(const struct record *own, bool is_release,
                                  const struct record *found)
{
    if (!token_equal(&own->attempt, &found->attempt))
        return !is_release && own->created_ms > found->created_ms ? WRITE_BACK_APPLIES
                                                                  : WRITE_BACK_YIELDS;
    int64_t lead = record_rank(own) - record_rank(found);
    return lead > 0 || (lead == 0 && is_release) ? WRITE_BACK_APPLIES : WRITE_BACK_NEEDLESS;
}

struct pieces write_back_unused_pieces(const struct record *own, bool is_release,
                                       const struct record *found)
{
    /* Another attempt's record returns if the one that replaced it is released. */
    if (!token_equal(&own->attempt, &found->attempt))
        return (struct pieces){};
    bool share_pieces = token_equal(&own->token, &found->token);
    if (write_back_decide(own, is_release, found) == WRITE_BACK_APPLIES)
        return is_release || !share_pieces ? pieces_of(found) : (struct pieces){};
    return !share_pieces && record_rank(own) < record_rank(found) ? pieces_of(own)
                                                                  : (struct pieces){};
}

struct store_id tombstone_id(const struct record *record)
{
    struct store_id id = record->id;
    for (size_t i = 0; i < STORE_ID_SIZE; i++)
        id.bytes[i] ^= record->attempt.bytes[i];
    return id;
}

void tombstone_encode(const struct record *record, struct buffer *out)
{
    buffer_add(out, TOMBSTONE_MARK);
    put_number(out, record_rank(record));
}

bool tombstone_covers(struct slice value, int64_t rank)
{
    char mark;
    int64_t released;
    return is_tombstone(value) && take_bytes(&value, &mark, 1) && take_number(&value, &released) &&
           released >= rank;
}

bool record_drop_response(const struct store_id *id, struct slice value, struct buffer *out)
{
    struct record record;
    if (!record_decode(&record, id, value) || record.state != RECORD_DONE)
        return false;
    record.state = RECORD_DONE_NOT_STORED;
    record_encode(&record, out);
    return true;
}

void record_forbid_asking(const struct store_id *id, struct buffer *value)
{
    struct record record;
    if (!record_decode(&record, id, buffer_slice(value)) || !record.may_ask)
        return;
    struct buffer rewritten = {};
    record.may_ask = false;
    record_encode(&record, &rewritten);
    buffer_free(value);
    *value = rewritten;
}
