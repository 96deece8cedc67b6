#include "engine/write_back.h"

#include "engine/encoding.h"

/* Orders an attempt's changes. Once an operator has made one, its first owner's no longer count. */
static int64_t rank_of(const struct record *record)
{
    return record->revision + (record_has_other_owner(record) ? INT64_C(1) << 48 : 0);
}

enum write_back write_back_decide(const struct record *own, bool is_release,
                                  const struct record *found)
{
    if (!token_equal(&own->attempt, &found->attempt))
        return !is_release && own->created_ms > found->created_ms ? WRITE_BACK_APPLIES
                                                                  : WRITE_BACK_YIELDS;
    int64_t lead = rank_of(own) - rank_of(found);
    return lead > 0 || (lead == 0 && is_release) ? WRITE_BACK_APPLIES : WRITE_BACK_NEEDLESS;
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
    put_number(out, rank_of(record));
}

bool tombstone_covers(struct slice value, const struct record *record)
{
    char mark;
    int64_t rank;
    return is_tombstone(value) && take_bytes(&value, &mark, 1) && take_number(&value, &rank) &&
           rank >= rank_of(record);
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
    struct buffer rewritten = {0};
    record.may_ask = false;
    record_encode(&record, &rewritten);
    buffer_free(value);
    *value = rewritten;
}
