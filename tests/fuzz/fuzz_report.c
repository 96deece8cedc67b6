/* Whatever a log holds, each line is counted once, the report is printable, its JSON parses, and
 * no credential is offered for caller_ignore. */
#include "fuzz.h"

#include "identity/json.h"
#include "identity/suggestion.h"
#include "report/print.h"
#include "report/suggest.h"

static void check_suggestions(const struct route_tally *route, struct arena *arena)
{
    struct suggestions suggestions = suggest(route, arena);
    REQUIRE(!strpbrk(suggestions.section.data, "[]#;\n"));
    for (size_t i = 0; i < suggestions.count; i++) {
        struct slice list = suggestions.items[i].value;
        REQUIRE(!strpbrk(list.data, "*#;'\"+\n"));
        if (strcmp(suggestions.items[i].setting, "caller_ignore") == 0)
            for (struct slice item; slice_next_item(&list, &item);)
                REQUIRE(!suggestion_looks_like_credential(item));
    }
}

static struct slice printed(void (*print)(const struct tally *, struct buffer *),
                            const struct tally *tally, struct arena *arena)
{
    struct buffer out = {};
    print(tally, &out);
    for (size_t i = 0; i < out.size; i++)
        REQUIRE(out.data[i] == '\n' || (out.data[i] >= ' ' && out.data[i] <= '~'));
    return fuzz_keep(&out, arena);
}

static void fuzz(struct slice input, struct arena *arena)
{
    struct tally tally = {};
    uint64_t lines = 0;
    for (; input.size; lines++)
        tally_add(&tally, slice_cut(&input, '\n'));
    tally_finish(&tally);
    REQUIRE(tally.access_lines + tally.skipped_lines == lines);

    struct slice canonical;
    struct error error;
    printed(print_report_text, &tally, arena);
    REQUIRE(json_read(printed(print_report_json, &tally, arena), (struct json_probes){}, &canonical,
                      arena, &error));
    for (size_t i = 0; i < tally.route_count; i++)
        check_suggestions(tally.routes[i], arena);
    tally_free(&tally);
}
