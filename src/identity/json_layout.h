/* The objects in a list mostly have the same names in the same order. A layout remembers one such
 * object, so that the next is spared reading, summing and sorting its names. It is only a guess:
 * each name is compared, and the canonical form is the same without it. */
#pragma once

#include "identity/json_token.h"
#include "identity/members.h"

enum {
    LAYOUT_MAX_MEMBERS = 32
};

struct json_layout {
    size_t count;
    uint8_t order[LAYOUT_MAX_MEMBERS]; /* the members' indexes, as sorted */
    struct layout_name {
        char spelling[JSON_STRIDE]; /* with its quotes and the colon */
        uint32_t spelling_bits;     /* one for each byte of that */
        struct member member;       /* as if the name were at the start of the text */
        struct json_layout *inner;  /* of the objects in its value */
    } names[];
};

/* From an object's members as they came. Null if they are too many, or a name is unusual. */
struct json_layout *json_layout_new(const struct member *members, size_t count, const char *text,
                                    struct arena *arena);

static inline bool layout_name_is_at(const struct layout_name *name, const char *in)
{
    uint32_t same = json_bits(json_load(in) == json_load(name->spelling)) |
                    json_bits(json_load(in + JSON_CHUNK) == json_load(name->spelling + JSON_CHUNK))
                        << JSON_CHUNK;
    return !(name->spelling_bits & ~same);
}
