#include "identity/json.h"

#include "base/text.h"
#include "identity/json_layout.h"

#include <sys/param.h>

enum {
    /* An object of this size gives way to its digest, so that reordering the objects around it
     * does not move its bytes again and again. Part of the stored format. */
    LARGE_OBJECT = 2048,
    MAX_LAYOUTS = 64,
    /* An object that has a layout is written this far ahead, so that sorting it is one move back,
     * not two by way of `scratch`. */
    GAP = LARGE_OBJECT + JSON_STRIDE,
    MAX_GAPS = 4 /* open at once */
};

struct reader {
    struct slice document;
    const char *input;
    char *output;
    struct members members; /* of all the objects that are open */
    struct json_probes probes;
    const struct sha256 *bulk_key;
    struct arena *arena;
    size_t depth, layouts_tried, gaps_left;
    const char *limit_met;
    char scratch[LARGE_OBJECT + JSON_STRIDE];
};

static struct json_cursor read_object(struct reader *reader, struct json_cursor at, bool probed,
                                      struct json_layout **layout);
static struct json_cursor read_array(struct reader *reader, struct json_cursor at, bool probed,
                                     struct json_layout **layout);

/* `probed` says that some pointer leads into this value. `layout` is where objects in this place
 * keep theirs, or null if no second one is expected. */
[[gnu::always_inline]] static inline struct json_cursor
read_value(struct reader *reader, struct json_cursor at, bool probed, struct json_layout **layout)
{
    char first = *at.in;
    if (first == '"') {
        *at.out++ = *at.in++;
        return json_read_string(at);
    }
    if (first <= '9')
        return json_read_number(at);
    if (first == '{')
        return read_object(reader, at, probed, layout);
    if (first == '[')
        return read_array(reader, at, probed, layout);
    return json_read_literal(at);
}

static void probe_step_back(struct json_probe *probe, struct slice value)
{
    if (probe->steps_taken == probe->steps.count)
        probe->value = value;
    struct slice *seen = &probe->seen[--probe->steps_taken];
    if (seen->size && !slice_equal(*seen, value))
        probe->ambiguous = true;
    *seen = value;
}

/* Reads a value in a container that pointers lead into. If the value is to be dropped, the output
 * goes back to `start`. */
static struct json_cursor read_step(struct reader *reader, struct json_cursor at, struct slice name,
                                    char *start)
{
    struct json_probe *probes = reader->probes.items;
    size_t depth = reader->depth;
    bool deeper = false, drop = false;
    for (struct json_probe *probe = probes; probe < probes + reader->probes.count; probe++) {
        if (probe->steps_taken != depth - 1 || probe->steps.count < depth ||
            !slice_equal(probe->steps.items[depth - 1], name))
            continue;
        probe->steps_taken++;
        deeper |= probe->steps.count > depth;
        drop |= probe->steps.count == depth && probe->drop;
    }

    struct json_cursor end = read_value(reader, at, deeper, nullptr);
    if (!end.out)
        return end;
    struct slice value = {reader->document.data + (at.in - reader->input),
                          (size_t)(end.in - at.in)};
    for (struct json_probe *probe = probes; probe < probes + reader->probes.count; probe++)
        if (probe->steps_taken == depth)
            probe_step_back(probe, value);
    return (struct json_cursor){end.in, drop ? start : end.out};
}

static struct json_cursor fail_at_limit(struct reader *reader, const char *in, const char *limit)
{
    reader->limit_met = limit;
    return json_fail(in);
}

static inline struct json_cursor open_container(struct reader *reader, struct json_cursor at)
{
    if (++reader->depth > JSON_DEPTH_LIMIT)
        return fail_at_limit(reader, at.in, "is nested over 512 deep");
    *at.out = *at.in;
    return (struct json_cursor){json_skip_space(at.in + 1), at.out + 1};
}

static inline struct json_cursor close_container(struct reader *reader, struct json_cursor at,
                                                 char bracket)
{
    if (*at.in != bracket)
        return json_fail(at.in);
    reader->depth--;
    *at.out = bracket;
    return (struct json_cursor){at.in + 1, at.out + 1};
}

/* Moves past `mark` and the space around it, if it comes next. */
static inline bool skip_mark(const char **in, char mark)
{
    if (__builtin_expect(**in != mark, 0)) {
        *in = json_skip_space(*in);
        if (**in != mark)
            return false;
    }
    *in = json_skip_space(*in + 1);
    return true;
}

static struct json_cursor read_array(struct reader *reader, struct json_cursor at, bool probed,
                                     struct json_layout **layout)
{
    struct json_layout *own_layout = nullptr;
    at = open_container(reader, at);
    size_t index = 0;
    for (bool more = *at.in != ']'; at.out && more; more = at.out && skip_mark(&at.in, ',')) {
        char space[TEXT_NUMBER_SIZE];
        at = probed ? read_step(reader, at, text_number(index++, space), at.out)
                    : read_value(reader, at, false, layout);
        layout = layout ? layout : &own_layout;
    }
    return at.out ? close_container(reader, at, ']') : at;
}

static inline struct json_cursor add_member(struct reader *reader, struct json_cursor at,
                                            struct member member, const char *start)
{
    if (at.out && at.out != start &&
        !members_add(&reader->members, member, (size_t)(at.out - start - 1)))
        return fail_at_limit(reader, at.in, "has an object with over 4194304 members");
    return at;
}

static inline struct json_cursor read_member(struct reader *reader, struct json_cursor at,
                                             bool probed)
{
    if (*at.in != '"')
        return json_fail(at.in);
    char *start = at.out;
    *at.out++ = *at.in++;
    at = json_read_string(at);
    if (!at.out || !skip_mark(&at.in, ':'))
        return json_fail(at.in);

    struct slice name = {start + 1, (size_t)(at.out - start - 2)};
    struct member member = member_begin(reader->output, name);
    at = probed ? read_step(reader, at, name, start) : read_value(reader, at, false, nullptr);
    return add_member(reader, at, member, start);
}

static inline struct json_cursor read_known_member(struct reader *reader, struct json_cursor at,
                                                   struct layout_name *name)
{
    char *start = memcpy(at.out, name->spelling, JSON_STRIDE);
    struct member member = name->member;
    member.rank += (uint64_t)(start + 1 - reader->output);
    at = (struct json_cursor){json_skip_space(at.in + member.name_size + strlen("\"\":")),
                              at.out + member.name_size + strlen("\"\"")};
    return add_member(reader, read_value(reader, at, false, &name->inner), member, start);
}

/* With the opening quote, which precedes its name. */
static inline struct slice whole_member(const struct reader *reader, const struct member *member)
{
    struct slice bytes = member_bytes(member, reader->output);
    return (struct slice){bytes.data - 1, bytes.size + 1};
}

/* `order` is null for members that are sorted. */
static inline void gather_members(const struct reader *reader, const struct member *members,
                                  const uint8_t *order, size_t count, char *next)
{
    for (size_t i = 0; i < count; i++) {
        struct slice bytes = whole_member(reader, &members[order ? order[i] : i]);
        size_t moved = 0;
        do
            memcpy(next + moved, bytes.data + moved, JSON_STRIDE);
        while ((moved += JSON_STRIDE) < bytes.size);
        next += bytes.size;
    }
}

/* Not inlined, to keep the hash off the stack of each level of nesting. */
[[gnu::noinline]] static char *
digest_members(const struct reader *reader, const struct member *members, size_t count, char *start)
{
    struct hash hash;
    hash_start(&hash, TAG_OBJECT);
    hash.bulk_key = reader->bulk_key;
    for (size_t i = 0; i < count; i++) {
        struct slice member = whole_member(reader, &members[i]);
        if (hash_is_bulk(&hash, member)) {
            hash_add_byte(&hash, '#');
            hash_add_number(&hash, member.size);
            hash_add_gmac(&hash, member);
        } else {
            hash_add_raw(&hash, member);
        }
    }
    *start = '#';
    hash_finish(&hash, start + 1, HASH_SIZE);
    return start + 1 + HASH_SIZE;
}

/* Writes the members in order from `start` on, and returns the end. `order` is null if unknown. */
static inline char *order_members(struct reader *reader, struct member *members, size_t count,
                                  const uint8_t *order, struct slice written, char *start)
{
    bool is_large = written.size >= LARGE_OBJECT;
    if (is_large || !order)
        members_sort(members, count, reader->output);
    if (is_large)
        return digest_members(reader, members, count, start);
    if (written.data != start) {
        gather_members(reader, members, order, count, start);
    } else if (count > 1) {
        gather_members(reader, members, order, count, reader->scratch);
        memcpy(start, reader->scratch, written.size);
    }
    return start + written.size;
}

static struct json_cursor read_object(struct reader *reader, struct json_cursor at, bool probed,
                                      struct json_layout **layout)
{
    size_t outer_count = reader->members.count;
    struct json_layout *guess = layout ? *layout : nullptr;
    size_t known = 0, expected = guess ? guess->count : 0;
    at = open_container(reader, at);
    if (!at.out)
        return at;
    bool has_gap = guess && reader->gaps_left;
    char *start = at.out, *first = start + (has_gap ? GAP : 0);
    reader->gaps_left -= has_gap;
    at.out = first;
    for (bool more = *at.in != '}'; more; more = at.out && skip_mark(&at.in, ','))
        at = known < expected && layout_name_is_at(&guess->names[known], at.in)
                 ? read_known_member(reader, at, &guess->names[known++])
                 : read_member(reader, at, probed);
    if (!at.out)
        return at;

    struct member *members = reader->members.items + outer_count;
    size_t count = reader->members.count - outer_count;
    reader->members.count = outer_count;
    reader->gaps_left += has_gap;
    if (layout && !guess && reader->layouts_tried++ < MAX_LAYOUTS)
        *layout = json_layout_new(members, count, reader->output, reader->arena);
    const uint8_t *order = guess && known == count && count == expected ? guess->order : nullptr;
    struct slice written = {first, (size_t)(at.out - first)};
    at.out = order_members(reader, members, count, order, written, start);
    return close_container(reader, at, '}');
}

/* One block serves as input and output, the output trailing behind. Only numbers grow, and by no
 * more than half: `1.1,` becomes `11e-1;`. */
static void reader_init(struct reader *reader, struct slice document, struct json_probes probes,
                        struct arena *arena)
{
    reader->gaps_left = MIN(document.size / GAP, MAX_GAPS);
    size_t head_start = document.size / 2 + JSON_PADDING + reader->gaps_left * GAP;
    reader->output = arena_alloc(arena, head_start + document.size + JSON_PADDING);
    reader->input = json_input_prepare(document, reader->output + head_start);
    reader->document = document;
    reader->probes = probes;
    reader->arena = arena;
    reader->depth = reader->layouts_tried = 0;
    reader->limit_met = nullptr;
    members_init(&reader->members, arena);
    for (struct json_probe *probe = probes.items; probes.count--; probe++)
        probe->seen = arena_zeroed(arena, probe->steps.count * sizeof *probe->seen);
}

bool json_read_keyed(struct slice document, struct json_probes probes,
                     const struct sha256 *bulk_key, struct slice *canonical, struct arena *arena,
                     struct error *error)
{
    if (!document.size || document.size > MEMBERS_TEXT_LIMIT)
        return error_set(error, "the body is %s", document.size ? "over 1 GiB" : "empty");
    struct reader reader;
    reader_init(&reader, document, probes, arena);
    reader.bulk_key = bulk_key;
    const struct slice bom = SLICE("\xef\xbb\xbf");
    const char *start = reader.input + (slice_starts_with(document, bom) ? bom.size : 0);
    struct json_cursor at = {json_skip_space(start), reader.output};
    at = read_value(&reader, at, probes.count > 0, nullptr);
    members_free(&reader.members);

    size_t offset = (size_t)((at.out ? json_skip_space(at.in) : at.in) - reader.input);
    if (reader.limit_met)
        return error_set(error, "the JSON body %s", reader.limit_met);
    if (offset < document.size)
        return error_set(error, "the body is not valid JSON at byte %zu", offset + 1);
    if (!at.out)
        return error_set(error, "the body is not valid JSON: it ends too early");
    *canonical = (struct slice){reader.output, (size_t)(at.out - reader.output)};
    return true;
}
