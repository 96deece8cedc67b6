/* Lines: a selector list, a target, a Content-Type, a header line, and then the body. Any list that
 * parses can be used on any request, means the same when doubled, and keeps the head's verdict. */
#include "fuzz.h"

#include "identity/sample.h"

static const char *next_line(struct slice *input, struct arena *arena)
{
    return arena_copy(arena, slice_cut(input, '\n')).data;
}

static struct sample_result judge_with(struct sample sample, enum selector_use use,
                                       const char *list)
{
    const char **options[] = {&sample.key,         &sample.scope,  &sample.caller,
                              &sample.fingerprint, &sample.ignore, &sample.caller_ignore};
    *options[use] = list;
    return sample_judge(sample);
}

static void fuzz(struct slice input, struct arena *arena)
{
    const char *list = next_line(&input, arena);
    const char *doubled = fuzz_join(slice_of(list), SLICE(","), slice_of(list), arena).data;
    struct sample sample = {.target = next_line(&input, arena)};
    sample.type = next_line(&input, arena);
    sample.lines = next_line(&input, arena);
    sample.raw_body = input;

    for (enum selector_use use = SELECT_KEY; use <= SELECT_CALLER_IGNORED; use++) {
        struct selectors selectors;
        struct error error = {""};
        bool parsed = selectors_parse(&selectors, use, slice_of(list), arena, &error);
        REQUIRE(parsed == !error.text[0]);
        if (!parsed || !selectors.count)
            continue;
        struct sample_result once = judge_with(sample, use, list),
                             twice = judge_with(sample, use, doubled);
        REQUIRE(once.peeked == KEY_FOUND || once.peeked == once.status);
        REQUIRE(once.status == twice.status);
        REQUIRE(memcmp(&once.identity, &twice.identity, sizeof once.identity) == 0);
    }
}
