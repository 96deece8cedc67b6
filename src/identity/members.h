/* Puts the members of an object, or the fields of a form, in an order that does not depend on the
 * one they came in: by a checksum of the name, then by the name, then as they came. The checksum
 * only makes sorting cheap, but as it decides the order it is part of the stored format. */
#pragma once

#include "base/arena.h"

#include <endian.h>

enum {
    MEMBERS_LIMIT = 1 << 22,      /* bounds the memory that tiny members can take */
    MEMBERS_TEXT_LIMIT = 1 << 30, /* keeps offsets within 32 bits */
    MEMBERS_TEXT_PADDING = 8      /* readable bytes that must follow a name */
};

/* A run of some text, which starts with the member's name. */
struct member {
    uint64_t rank; /* the name's checksum, above the offset in the text */
    uint32_t name_size, size;
};

struct members {
    struct member *items;
    size_t count, capacity;
};

/* Short lists stay in the arena; members_free() is for those that outgrow it. */
void members_init(struct members *members, struct arena *arena);
void members_free(struct members *members);

/* The slow half of members_add(). */
bool members_grow(struct members *members);

static inline uint64_t members_checksum(struct slice name)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    uint64_t sum = 0, word;
    for (; name.size >= sizeof word; name = slice_after(name, sizeof word)) {
        memcpy(&word, name.data, sizeof word);
        sum = (sum ^ le64toh(word)) * golden_ratio;
        sum = sum << 32 | sum >> 32;
    }
    memcpy(&word, name.data, sizeof word);
    word = le64toh(word) & ((UINT64_C(1) << 8 * name.size) - 1);
    return (sum ^ word) * golden_ratio >> 32;
}

/* `name` lies in `text`. Cheapest right after the name is written, before any value follows it. */
static inline struct member member_begin(const char *text, struct slice name)
{
    return (struct member){
        .rank = members_checksum(name) << 32 | (uint64_t)(name.data - text),
        .name_size = (uint32_t)name.size,
    };
}

/* `size` counts from the name's start. False at MEMBERS_LIMIT. */
static inline bool members_add(struct members *members, struct member member, size_t size)
{
    if (members->count == members->capacity && !members_grow(members))
        return false;
    member.size = (uint32_t)size;
    members->items[members->count++] = member;
    return true;
}

static inline struct slice member_bytes(const struct member *member, const char *text)
{
    return (struct slice){text + (uint32_t)member->rank, member->size};
}

static inline struct slice member_name(const struct member *member, const char *text)
{
    return (struct slice){text + (uint32_t)member->rank, member->name_size};
}

/* Takes the members in the order they came. */
void members_sort(struct member *items, size_t count, const char *text);
