#include "identity/json_layout.h"

enum {
    PUNCTUATION_SIZE = 3
};

/* Whether a document may spell it as the canonical form does, within a stride. */
static bool is_plain(struct slice name)
{
    for (size_t i = 0; i < name.size; i++)
        if ((uint8_t)name.data[i] < ' ' || name.data[i] == '\\')
            return false;
    return name.size + PUNCTUATION_SIZE < JSON_STRIDE;
}

struct json_layout *json_layout_new(const struct member *members, size_t count, const char *text,
                                    struct arena *arena)
{
    if (!count || count > LAYOUT_MAX_MEMBERS)
        return nullptr;
    struct json_layout *layout =
        arena_zeroed(arena, sizeof *layout + count * sizeof *layout->names);
    struct member sorted[LAYOUT_MAX_MEMBERS];
    memcpy(sorted, members, count * sizeof *members);
    members_sort(sorted, count, text);
    layout->count = count;

    for (size_t i = 0; i < count; i++) {
        struct slice name = member_name(&members[i], text);
        struct layout_name *entry = &layout->names[i];
        if (!is_plain(name))
            return nullptr;
        entry->spelling[0] = '"';
        memcpy(mempcpy(entry->spelling + 1, name.data, name.size), "\":", 2);
        entry->spelling_bits = (UINT32_C(1) << (name.size + PUNCTUATION_SIZE)) - 1;
        entry->member = member_begin(name.data, name);
        while (members[layout->order[i]].rank != sorted[i].rank)
            layout->order[i]++;
    }
    return layout;
}
