#include "identity/known_names.h"

#include "base/memory.h"
#include "identity/name_table.h"

#include <pthread.h>

enum {
    BUCKET_BITS = 11,
    TAIL_SIZE = 3,
    RECENT_BITS = 8,
    LINE_WIDTH = 100
};

#define HASH_FACTOR 2654435761U

struct entry {
    const struct entry *next;
    const char *text; /* the pattern without its stars */
    uint8_t size;
    uint8_t class;
    bool wins;
    bool open_start;
    bool open_end;
};

/* Exact names are filed under all of their bytes, and patterns under their last TAIL_SIZE. So one
 * pass over a name finds every pattern that ends anywhere in it. */
static struct index {
    char folded[256];
    const struct entry *exact[1 << BUCKET_BITS];
    const struct entry *patterns[1 << BUCKET_BITS];
} indexes[NAME_COOKIE + 1];

static size_t bucket_of(const struct index *index, struct slice text)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < text.size; i++)
        hash = hash * 33 + (uint8_t)index->folded[(uint8_t)text.data[i]];
    return (hash * HASH_FACTOR) >> (32 - BUCKET_BITS);
}

/* `text` has at least TAIL_SIZE bytes. */
static size_t bucket_of_tail(const struct index *index, struct slice text)
{
    return bucket_of(index, (struct slice){text.data + text.size - TAIL_SIZE, TAIL_SIZE});
}

static void add_entry(const struct name_group *group, struct slice pattern)
{
    bool wins = pattern.data[0] == '!';
    pattern = slice_after(pattern, wins);
    bool open_start = pattern.data[0] == '*';
    bool open_end = pattern.data[pattern.size - 1] == '*';
    struct slice text = slice_after(slice_first(pattern, pattern.size - open_end), open_start);

    struct index *index = &indexes[group->kind];
    const struct entry **bucket = open_start || open_end
                                      ? &index->patterns[bucket_of_tail(index, text)]
                                      : &index->exact[bucket_of(index, text)];
    struct entry *entry = memory_alloc(sizeof(*entry));
    *entry = (struct entry){.next = *bucket,
                            .text = text.data,
                            .size = (uint8_t)text.size,
                            .class = (uint8_t)group->class,
                            .wins = wins,
                            .open_start = open_start,
                            .open_end = open_end};
    *bucket = entry;
}

static void build_indexes(void)
{
    for (int c = 0; c < 256; c++)
        indexes[NAME_HEADER].folded[c] = indexes[NAME_COOKIE].folded[c] = ascii_lower((char)c);
    indexes[NAME_HEADER].folded['_'] = '-';

    for (const struct name_group *group = name_table; group->patterns; group++)
        for (struct slice rest = slice_of(group->patterns); rest.size;)
            add_entry(group, slice_cut(&rest, ' '));
}

/* Whether the entry matches the name with its text ending at offset `end`. */
static bool matches_at(const struct index *index, const struct entry *entry, struct slice name,
                       size_t end)
{
    if (end < entry->size || (end > entry->size && !entry->open_start) ||
        (end < name.size && !entry->open_end))
        return false;
    const char *start = name.data + end - entry->size;
    for (size_t i = 0; i < entry->size; i++)
        if (index->folded[(uint8_t)start[i]] != entry->text[i])
            return false;
    return true;
}

static enum name_class class_by_patterns(const struct index *index, struct slice name)
{
    bool matched[NAME_ACCOUNT + 1] = {false};
    for (size_t end = TAIL_SIZE; end <= name.size; end++) {
        size_t bucket = bucket_of_tail(index, slice_first(name, end));
        for (const struct entry *entry = index->patterns[bucket]; entry; entry = entry->next) {
            if (!matches_at(index, entry, name, end))
                continue;
            if (entry->wins)
                return entry->class;
            matched[entry->class] = true;
        }
    }

    /* A name of both kinds counts, but is too doubtful to vouch for a proof. */
    if (matched[NAME_CREDENTIAL])
        return matched[NAME_IGNORED] || matched[NAME_PROOF] ? NAME_ACCOUNT : NAME_CREDENTIAL;
    if (matched[NAME_ACCOUNT])
        return NAME_ACCOUNT;
    if (matched[NAME_PROOF])
        return NAME_PROOF;
    return matched[NAME_IGNORED] ? NAME_IGNORED : NAME_UNKNOWN;
}

static enum name_class look_up(enum name_kind kind, struct slice name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build_indexes);

    const struct index *index = &indexes[kind];
    for (const struct entry *entry = index->exact[bucket_of(index, name)]; entry;
         entry = entry->next)
        if (matches_at(index, entry, name, name.size))
            return entry->class;
    return class_by_patterns(index, name);
}

/* Clients send the same few names again and again, so each thread remembers the latest. */
static thread_local struct recent_name {
    char text[30];
    uint8_t size, class;
} recent[NAME_COOKIE + 1][1 << RECENT_BITS];

enum name_class known_name_class(enum name_kind kind, struct slice name)
{
    uint32_t first, last;
    if (name.size < sizeof first || name.size > sizeof recent[0][0].text)
        return look_up(kind, name);
    memcpy(&first, name.data, sizeof first);
    memcpy(&last, name.data + name.size - sizeof last, sizeof last);
    uint32_t hash = ((first + (uint32_t)name.size) * HASH_FACTOR ^ last) * HASH_FACTOR;

    struct recent_name *seen = &recent[kind][hash >> (32 - RECENT_BITS)];
    if (!slice_equal(name, (struct slice){seen->text, seen->size})) {
        memcpy(seen->text, name.data, name.size);
        seen->size = (uint8_t)name.size;
        seen->class = (uint8_t)look_up(kind, name);
    }
    return seen->class;
}

static void print_group(struct buffer *out, const struct name_group *group)
{
    static const char *const kinds[] = {[NAME_HEADER] = "Headers", [NAME_COOKIE] = "Cookies"};
    static const char *const classes[] = {
        [NAME_IGNORED] = "that are ignored",
        [NAME_PROOF] = "with proofs, which are ignored beside a credential or a user's name",
        [NAME_CREDENTIAL] = "with a credential or a user's name, which count",
        [NAME_ACCOUNT] = "that count too",
    };
    buffer_printf(out, ";\n; %s %s:", kinds[group->kind], classes[group->class]);

    size_t column = LINE_WIDTH;
    for (struct slice rest = slice_of(group->patterns); rest.size;) {
        struct slice pattern = slice_cut(&rest, ' ');
        if (column + 1 + pattern.size > LINE_WIDTH) {
            buffer_add(out, SLICE("\n;  "));
            column = strlen(";  ");
        }
        buffer_printf(out, " %.*s", SLICE_ARGS(pattern));
        column += 1 + pattern.size;
    }
    buffer_add_byte(out, '\n');
}

void known_names_print(struct buffer *out)
{
    buffer_add(out, SLICE("; The names that the selector `headers` knows. Any other name counts. "
                          "So does one that is not listed\n"
                          "; exactly and matches both a pattern that counts and one that does "
                          "not,\n; unless that pattern is marked with `!`.\n"));
    for (const struct name_group *group = name_table; group->patterns; group++)
        print_group(out, group);
}
