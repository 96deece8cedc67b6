/* Steps through JSON of a known shape, mark by mark, for those who want values and no digest. */
#pragma once

#include "identity/json_token.h"

struct json_scanner {
    struct json_cursor at;
    struct arena *arena; /* holds its copy of the text, and the strings that it reads */
};

static inline struct json_scanner json_scanner_of(struct slice text, struct arena *arena)
{
    size_t room = text.size + JSON_PADDING;
    const char *input = json_input_prepare(text, arena_alloc(arena, room));
    return (struct json_scanner){{input, arena_alloc(arena, room)}, arena};
}

/* Moves past white space, and then past `mark` if it comes next. */
static inline bool json_scan_mark(struct json_scanner *scanner, char mark)
{
    scanner->at.in = json_skip_space(scanner->at.in);
    bool found = *scanner->at.in == mark;
    scanner->at.in += found;
    return found;
}

/* From after the opening quote. `canonical` has both quotes, as json_to_text() expects. */
static inline bool json_scan_string(struct json_scanner *scanner, struct slice *canonical)
{
    const char *start = scanner->at.out;
    *scanner->at.out++ = '"';
    scanner->at = json_read_string(scanner->at);
    if (!scanner->at.out)
        return false;
    *canonical = (struct slice){start, (size_t)(scanner->at.out - start)};
    return true;
}
