#include "identity/caller.h"

#include "identity/content.h"
#include "identity/cookie.h"
#include "identity/jwt.h"
#include "identity/known_names.h"
#include "identity/suggestion.h"
#include "identity/values.h"

#include <zlib.h>

enum {
    NAME_MARK_SIZE = 4,
    VALUE_MARK_SIZE = CALLER_MARK_SIZE - NAME_MARK_SIZE
};

/* Why a part counts, from the weakest reason up. */
enum reason {
    REASON_NONE,
    REASON_EARLIER, /* the record counted it */
    REASON_HEADERS, /* the selector `headers` */
    REASON_NAMED
};

/* A header line, a cookie, or a digest of all that some other selector found. */
struct caller_part {
    enum selector_kind kind;
    struct slice name; /* a header's in lower case; a selector without a name has its text */
    struct slice value;
    enum reason reason;
    enum name_class class;
    bool is_ignored;   /* by a rule other than its class */
    bool is_untrusted; /* a forwarding header from a peer that is not trusted */
    uint8_t name_mark[NAME_MARK_SIZE];
    size_t position;
};

struct collection {
    const struct identity *identity;
    struct slice earlier;
    struct arena *arena;
    bool counts_headers; /* the selector `headers` is in force */
    bool counts_user;    /* in place of Authorization and the cookies */
    bool has_credential;
    uint64_t selectors_found;
    struct caller_part *parts;
    size_t count;
};

static uint64_t selector_bit(size_t index)
{
    return index < CALLER_SURVEYED_SELECTORS ? UINT64_C(1) << index : 0;
}

static void mark_name(struct caller_part *part, struct slice name)
{
    uint32_t sum = htobe32(
        (uint32_t)crc32_z(part->kind, (const Bytef *)(name.size ? name.data : ""), name.size));
    memcpy(part->name_mark, &sum, sizeof sum);
}

/* False if the selector finds nothing. Where it cannot be read, only the same bytes are equal. */
static bool digest_selector(struct request_view *view, const struct selector *selector,
                            struct sha256 *digest, bool *has_value)
{
    struct hash hash;
    struct values values;
    struct error unused;
    bool found = false;
    hash_start(&hash, TAG_VALUE);
    if (values_open(&values, view, selector, &unused)) {
        for (struct slice value; values_next(&values, &value); found = true) {
            hash_add_byte(&hash, TAG_VALUE);
            hash_add(&hash, value);
            *has_value |= value.size && !slice_equal(value, SLICE("\"\""));
        }
    } else {
        content_hash_unread(view, &hash);
        found = true;
    }
    if (found)
        hash_finish(&hash, digest, sizeof *digest);
    return found;
}

static bool read_selector(struct identity *identity, struct request_view *view,
                          const struct selector *selector, enum reason reason)
{
    struct sha256 digest;
    bool has_value = false;
    if (!digest_selector(view, selector, &digest, &has_value))
        return false;
    struct caller_part *part = &identity->selected[identity->selected_count++];
    *part = (struct caller_part){
        .kind = selector->kind,
        .name = selector->name.size ? selector->name : selector_word(selector->kind),
        .value = arena_copy(&identity->arena, (struct slice){(const char *)&digest, sizeof digest}),
        .reason = reason,
        .class = NAME_ACCOUNT};
    mark_name(part, selector->name);
    return has_value;
}

void caller_read_selectors(struct identity *identity, struct request_view *view)
{
    static const struct selector of_default[] = {
        {.kind = SELECTOR_HOST}, {.kind = SELECTOR_TLS_CLIENT}, {.kind = SELECTOR_USER}};
    const struct selectors *caller = &identity->rules->caller;
    identity->selected = arena_alloc(&identity->arena, (caller->count + COUNT_OF(of_default)) *
                                                           sizeof *identity->selected);
    for (size_t i = 0; i < caller->count; i++) {
        const struct selector *selector = &caller->items[i];
        if (selector->kind != SELECTOR_HEADER && selector->kind != SELECTOR_COOKIE &&
            selector->kind != SELECTOR_HEADERS &&
            read_selector(identity, view, selector, REASON_NAMED)) {
            identity->selectors_found |= selector_bit(i);
            identity->has_distinguishing_part |= selector_distinguishes_callers(selector);
        }
    }
    /* For a fallback on the default, and for a record that was made under it. */
    for (size_t i = 0; i < COUNT_OF(of_default); i++)
        if (!selectors_have(caller, of_default[i].kind))
            read_selector(identity, view, &of_default[i], REASON_NONE);
}

static bool selects(const struct selector *selector, enum selector_kind kind, struct slice name)
{
    if (selector->kind != kind)
        return false;
    return kind == SELECTOR_HEADER ? selector_matches_header(selector, name)
                                   : slice_equal(selector->name, name);
}

static struct slice with_hyphens(struct slice name, struct arena *arena)
{
    return memchr(name.data, '_', name.size) ? arena_convert(arena, name, selector_hyphen) : name;
}

static bool is_ignored(const struct collection *collection, enum selector_kind kind,
                       struct slice name)
{
    const struct selectors *ignored = &collection->identity->rules->caller_ignore;
    for (size_t i = 0; i < ignored->count; i++)
        if (ignored->items[i].kind == kind && slice_matches(name, ignored->items[i].name))
            return true;
    return false;
}

/* A header that is only a part of some key may say who is calling when another key is used. */
static bool is_key_header(const struct collection *collection, struct slice name)
{
    const struct selectors *key = &collection->identity->rules->key;
    for (size_t i = 0; i < key->count; i++)
        if (!key->items[i].joins_next && !(i && key->items[i - 1].joins_next) &&
            selects(&key->items[i], SELECTOR_HEADER, name))
            return true;
    return false;
}

/* `name` is as selectors spell it. */
static struct caller_part *add_part(struct collection *collection, struct caller_part part,
                                    struct slice name)
{
    const struct selectors *caller = &collection->identity->rules->caller;
    for (size_t i = 0; i < caller->count; i++) {
        if (!selects(&caller->items[i], part.kind, name))
            continue;
        part.reason = REASON_NAMED;
        if (part.value.size)
            collection->selectors_found |= selector_bit(i);
    }
    part.position = collection->count;
    collection->parts[collection->count] = part;
    return &collection->parts[collection->count++];
}

/* Some servers also split a line at commas and spaces, and would find another cookie in this. */
static bool hides_cookie(struct slice value)
{
    if (!value.size || !memchr(value.data, '=', value.size))
        return false;
    bool is_in_name = false;
    for (size_t i = 0; i < value.size; i++) {
        char c = value.data[i];
        if (c == '=' && is_in_name)
            return true;
        is_in_name = c == ',' || c == ' ' || (is_in_name && http_is_token((struct slice){&c, 1}));
    }
    return false;
}

static void add_cookies(struct collection *collection, struct slice line)
{
    bool ignores_all =
        collection->counts_user || is_ignored(collection, SELECTOR_HEADER, SLICE("cookie"));
    for (struct cookie cookie; cookie_next(&line, &cookie);) {
        /* A cookie without an equals sign is all value: it must not be shown as a name. */
        struct caller_part part = {.kind = SELECTOR_COOKIE,
                                   .name = cookie.has_value ? cookie.name : SLICE(""),
                                   .value = cookie.has_value ? cookie.value : cookie.name};
        part.is_ignored = ignores_all || is_ignored(collection, SELECTOR_COOKIE, part.name);
        part.class = known_name_class(NAME_COOKIE, part.name);
        if (part.class == NAME_IGNORED && hides_cookie(part.value))
            part.class = NAME_UNKNOWN;
        struct caller_part *added = add_part(collection, part, part.name);
        if (added->reason || (!part.is_ignored && part.class != NAME_IGNORED))
            added->value = cookie_take_whole_value(&line, part.value);
    }
}

static int compare_name_marks(const void *a, const void *b)
{
    return memcmp(a, b, NAME_MARK_SIZE);
}

static const char *find_mark(struct slice marks, const struct caller_part *part)
{
    return marks.size ? bsearch(part->name_mark, marks.data, marks.size / CALLER_MARK_SIZE,
                                CALLER_MARK_SIZE, compare_name_marks)
                      : nullptr;
}

static void mark_line(const struct collection *collection, struct caller_part *part)
{
    if (part->kind == SELECTOR_HEADER)
        part->name = arena_convert(collection->arena, part->name, ascii_lower);
    if (part->kind == SELECTOR_HEADER || part->kind == SELECTOR_COOKIE)
        mark_name(part, part->name);
}

/* Only a credential that counts makes the proofs beside it needless. */
static bool is_counted_credential(const struct collection *collection, struct caller_part part)
{
    if (part.class != NAME_CREDENTIAL || !part.value.size || part.is_untrusted)
        return false;
    if (!part.is_ignored)
        return true;
    mark_line(collection, &part);
    return find_mark(collection->earlier, &part);
}

static void add_header(struct collection *collection, const struct header *line)
{
    struct slice name = with_hyphens(line->name, collection->arena);
    bool is_end_to_end = line->kind != HEADER_HOST && line->kind != HEADER_COOKIE &&
                         !line->is_for_this_hop && !header_is_hop_by_hop(line->kind);
    struct caller_part part = {
        .kind = SELECTOR_HEADER,
        .name = line->name,
        .value = line->value,
        .class = is_end_to_end ? known_name_class(NAME_HEADER, name) : NAME_IGNORED,
        /* Anybody may send these, and the application never sees them. */
        .is_untrusted = !collection->identity->input.peer_is_trusted && header_is_forwarding(line)};
    part.is_ignored = is_ignored(collection, SELECTOR_HEADER, name) ||
                      (collection->counts_user && line->kind == HEADER_AUTHORIZATION) ||
                      (part.class == NAME_UNKNOWN && is_key_header(collection, line->name));
    collection->has_credential |= is_counted_credential(collection, part);
    add_part(collection, part, name);
    if (line->kind == HEADER_COOKIE)
        add_cookies(collection, line->value);
}

static size_t count_room(const struct identity *identity)
{
    const struct headers *headers = &identity->input.request->headers;
    size_t room = identity->selected_count + headers->count;
    for (size_t i = 0; i < headers->count; i++) {
        struct slice line = headers->lines[i].value;
        while (headers->lines[i].kind == HEADER_COOKIE && line.size)
            room += slice_cut(&line, ';').size > 0;
    }
    return room;
}

/* A mistyped name must not make everybody one caller. */
static bool falls_back(const struct collection *collection)
{
    const struct selectors *caller = &collection->identity->rules->caller;
    bool should_find = false;
    for (size_t i = 0; i < caller->count; i++)
        should_find |= selector_distinguishes_callers(&caller->items[i]);
    for (size_t i = 0; should_find && i < collection->count; i++) {
        const struct caller_part *part = &collection->parts[i];
        if (part->reason == REASON_NAMED && part->value.size)
            return false;
    }
    return should_find && !collection->identity->has_distinguishing_part;
}

/* A gateway signs its assertion afresh each time, but the user that it names must stay: the
 * credential beside it may be one that all of an application's users share. */
static void reduce_proof(const struct collection *collection, struct caller_part *part)
{
    struct slice subject = jwt_subject(part->value, collection->arena);
    if (subject.size)
        part->value = subject;
    else
        part->is_ignored = true;
}

/* Drops the parts that do not count. */
static void choose_parts(struct collection *collection)
{
    size_t kept = 0;
    for (size_t i = 0; i < collection->count; i++) {
        struct caller_part part = collection->parts[i];
        if (!part.reason && part.class == NAME_PROOF && collection->has_credential)
            reduce_proof(collection, &part);
        if (!part.reason && collection->counts_headers && !part.is_ignored &&
            part.class != NAME_IGNORED)
            part.reason = REASON_HEADERS;
        if (!part.reason && !collection->earlier.size)
            continue;
        mark_line(collection, &part);
        if (!part.reason && find_mark(collection->earlier, &part))
            part.reason = REASON_EARLIER;
        if (part.reason)
            collection->parts[kept++] = part;
    }
    collection->count = kept;
}

static int compare_parts(const void *left, const void *right)
{
    const struct caller_part *a = left, *b = right;
    int order = compare_name_marks(a->name_mark, b->name_mark);
    if (!order)
        order = (int)a->kind - (int)b->kind;
    if (!order)
        order = slice_compare(a->name, b->name);
    return order ? order : (a->position > b->position) - (a->position < b->position);
}

/* In any `caller` but `none`. A record from before `auth_url` is compared as it was made. */
static bool counts_user(const struct collection *collection)
{
    struct caller_part user = {.kind = SELECTOR_USER};
    if (!collection->identity->input.user || !collection->identity->rules->caller.count)
        return false;
    mark_name(&user, SLICE(""));
    return !collection->earlier.size || find_mark(collection->earlier, &user);
}

static void add_headers(struct collection *collection)
{
    const struct headers *headers = &collection->identity->input.request->headers;
    collection->parts = arena_alloc(collection->arena,
                                    count_room(collection->identity) * sizeof *collection->parts);
    for (size_t i = 0; i < headers->count; i++)
        add_header(collection, &headers->lines[i]);
}

/* Leaves the parts that count, sorted by their marks. Returns whether the caller fell back. */
static bool collect(struct collection *collection)
{
    const struct identity *identity = collection->identity;
    collection->has_credential = collection->counts_user = counts_user(collection);
    add_headers(collection);

    bool has_headers = selectors_have(&identity->rules->caller, SELECTOR_HEADERS);
    bool fell_back = falls_back(collection) && !has_headers;
    collection->counts_headers = has_headers || fell_back;
    for (size_t i = 0; i < identity->selected_count; i++) {
        struct caller_part *part = &collection->parts[collection->count++];
        *part = identity->selected[i];
        part->is_ignored = !fell_back || part->kind == SELECTOR_USER;
        if (part->kind == SELECTOR_USER && collection->counts_user)
            part->reason = REASON_NAMED;
    }
    choose_parts(collection);
    if (collection->count > 1)
        qsort(collection->parts, collection->count, sizeof *collection->parts, compare_parts);
    return fell_back;
}

static struct sha256 make_salt(const struct identity *identity, const struct secret *secret)
{
    struct hash hash;
    struct sha256 salt;
    hash_start_keyed(&hash, TAG_SALT, &secret->key);
    hash_add_object(&hash, &identity->key_digest, sizeof identity->key_digest);
    hash_finish(&hash, &salt, sizeof salt);
    return salt;
}

/* Digests the parts from `*next` on that share a mark, and moves past them. */
static struct sha256 digest_name(const struct collection *collection, const struct sha256 *salt,
                                 size_t *next)
{
    const struct caller_part *first = &collection->parts[*next], *part = first;
    struct hash hash;
    struct sha256 digest;
    hash_start_keyed(&hash, TAG_VALUE, salt);
    do {
        hash_add_byte(&hash, part->is_untrusted ? TAG_UNTRUSTED : (unsigned)part->kind);
        hash_add(&hash, part->name);
        hash_add(&hash, part->value);
        part++;
    } while (++*next < collection->count && !compare_name_marks(part->name_mark, first->name_mark));
    hash_finish(&hash, &digest, sizeof digest);
    return digest;
}

struct caller_digest caller_digest(const struct identity *identity, const struct secret *secret,
                                   struct slice earlier, struct arena *arena)
{
    struct collection collection = {.identity = identity, .earlier = earlier, .arena = arena};
    struct caller_digest result = {.fell_back = collect(&collection)};
    result.selectors_found = collection.selectors_found;

    struct sha256 salt = make_salt(identity, secret);
    char *marks = arena_alloc(arena, collection.count * CALLER_MARK_SIZE), *end = marks;
    struct hash hash;
    hash_start_keyed(&hash, TAG_CALLER_KEY, &salt);
    for (size_t next = 0; next < collection.count;) {
        end = mempcpy(end, collection.parts[next].name_mark, NAME_MARK_SIZE);
        struct sha256 digest = digest_name(&collection, &salt, &next);
        end = mempcpy(end, &digest, VALUE_MARK_SIZE);
        hash_add_object(&hash, &digest, sizeof digest);
    }
    hash_finish(&hash, &result.key, sizeof result.key);
    result.marks = (struct slice){marks, (size_t)(end - marks)};
    return result;
}

static struct caller_difference describe(const struct caller_part *part, struct arena *arena)
{
    struct buffer text = {};
    struct slice word = selector_word(part->kind);
    buffer_add(&text, word);
    if (!slice_equal(word, part->name))
        buffer_add(&text, slice_first(part->name, LONGEST_SHOWN_NAME));
    struct slice selector = arena_take(arena, &text);
    return (struct caller_difference){.selector = selector,
                                      .may_be_ignored = part->reason == REASON_HEADERS &&
                                                        suggestion_may_ignore(selector)};
}

void caller_find_differences(const struct identity *identity, const struct secret *secret,
                             struct slice earlier, struct caller_differences *differences,
                             struct arena *arena)
{
    struct arena scratch = {};
    struct collection collection = {.identity = identity, .earlier = earlier, .arena = &scratch};
    collect(&collection);

    struct sha256 salt = make_salt(identity, secret);
    size_t shared = 0;
    for (size_t next = 0; next < collection.count;) {
        const struct caller_part *part = &collection.parts[next];
        struct sha256 digest = digest_name(&collection, &salt, &next);
        const char *mark = find_mark(earlier, part);
        shared += mark != nullptr;
        if ((!mark || memcmp(mark + NAME_MARK_SIZE, &digest, VALUE_MARK_SIZE) != 0) &&
            differences->count < COUNT_OF(differences->items))
            differences->items[differences->count++] = describe(part, arena);
    }
    differences->lacks_some = shared < earlier.size / CALLER_MARK_SIZE;

    struct buffer names = {};
    for (size_t i = 0; i < differences->count; i++) {
        buffer_add(&names, i ? SLICE(", ") : SLICE(""));
        buffer_add(&names, differences->items[i].selector);
    }
    differences->names = arena_copy(arena, buffer_slice(&names));
    buffer_free(&names);
    arena_free(&scratch);
}

static bool may_identify(const struct caller_part *part)
{
    return !part->is_ignored && part->class != NAME_IGNORED;
}

void caller_hash_credentials(const struct identity_rules *rules, const struct identity_input *input,
                             struct hash *hash)
{
    uint64_t memory[256];
    struct arena arena;
    arena_init(&arena, memory, sizeof memory);
    struct identity_rules bare_rules = {.key = rules->key};
    struct identity bare = {.rules = &bare_rules, .input = *input};
    struct collection collection = {.identity = &bare, .arena = &arena};
    add_headers(&collection);
    const struct caller_part *end = collection.parts + collection.count;
    bool has_any = false;
    for (const struct caller_part *part = collection.parts; part < end; part++)
        has_any |= may_identify(part);
    /* Without any, the application can only go by what usually does not count. */
    for (const struct caller_part *part = collection.parts; part < end; part++) {
        if (has_any && !may_identify(part))
            continue;
        hash_add_byte(hash, part->kind);
        hash_add(hash, part->name);
        hash_add(hash, part->value);
    }
    arena_free(&arena);
}
