/* Whatever a store returns is refused, or is a record that can be replayed and written again. */
#include "fuzz.h"

#include "engine/record.h"

static struct slice encode(const struct record *record, struct arena *arena)
{
    struct buffer out = {0};
    record_encode(record, &out);
    return fuzz_keep(&out, arena);
}

static void fuzz(struct slice input, struct arena *arena)
{
    struct record record, summary, again;
    bool has_summary = record_decode_summary(&summary, input);
    if (!record_decode(&record, input))
        return;
    REQUIRE(has_summary && summary.state == record.state && summary.status == record.status);
    REQUIRE(!fuzz_holds(record.reason, '\n') && !fuzz_holds(record.reason, '\r'));
    REQUIRE(!fuzz_holds(record.header_lines, '\r') && !fuzz_holds(record.header_lines, '\0'));

    struct slice encoded = encode(&record, arena);
    REQUIRE(slice_starts_with(encoded, slice_first(input, RECORD_STATE_PREFIX)));
    REQUIRE(record_decode(&again, encoded));
    REQUIRE(slice_equal(again.body, record.body) && again.status == record.status);
    REQUIRE(slice_equal(again.header_lines, record.header_lines));
    REQUIRE(slice_equal(encode(&again, arena), encoded));
    REQUIRE(record_decode_summary(&summary, slice_first(encoded, STORE_SCAN_VALUE_SIZE)));
}
