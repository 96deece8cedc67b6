/* Whatever a store returns is refused, or is a record that can be replayed and written again. */
#include "fuzz.h"

#include "engine/seal.h"

static struct slice encode(const struct record *record, struct arena *arena)
{
    struct buffer out = {};
    record_encode(record, &out);
    return fuzz_keep(&out, arena);
}

static void fuzz(struct slice input, struct arena *arena)
{
    static const struct store_id id;
    static const struct secrets none;
    static const struct sha256 key;
    struct record record, summary, again;
    struct stored_response response, reopened;
    bool has_summary = record_decode_summary(&summary, &id, input);
    if (has_summary) { /* which gets past the check of format 2 */
        struct slice encoded = encode(&summary, arena);
        REQUIRE(record_decode(&again, &id, encoded) && slice_equal(encode(&again, arena), encoded));
        REQUIRE(record_decode_summary(&again, &id, slice_first(encoded, STORE_SCAN_VALUE_SIZE)));
    }
    if (!record_decode(&record, &id, input))
        return;
    REQUIRE(has_summary && summary.state == record.state && summary.status == record.status);
    if (record.state != RECORD_DONE || !seal_open(&record, &key, &none, &response, arena))
        return;
    REQUIRE(!fuzz_holds(response.reason, '\n') && !fuzz_holds(response.reason, '\r'));
    for (size_t i = 0; i < response.headers.count; i++)
        REQUIRE(!fuzz_holds(response.headers.lines[i].value, '\r') &&
                !fuzz_holds(response.headers.lines[i].value, '\0'));

    struct buffer sealed = {};
    if (seal_needs_pieces(&response))
        return;
    seal_record(&record, &response, &key, &sealed);
    REQUIRE(record_decode(&again, &id, fuzz_keep(&sealed, arena)));
    REQUIRE(seal_open(&again, &key, &none, &reopened, arena));
    REQUIRE(slice_equal(reopened.body, response.body) && again.status == record.status);
    REQUIRE(reopened.headers.count == response.headers.count);
}
