/* What makes two requests the same: the record's id, the caller and the fingerprint. No I/O and no
 * shared state, so any thread may call it. What is hashed is part of the stored format. */
#pragma once

#include "base/error.h"
#include "http/message.h"
#include "identity/secret.h"
#include "store/store.h"

struct selector;

struct selectors {
    const struct selector *items;
    size_t count;
    const char *text; /* as configured, for messages */
};

/* The option that a list belongs to decides what may stand in it: `a + b` in a key, `endpoint` or
 * `global` in a scope, `request` in a fingerprint, `none`. */
enum selector_use {
    SELECT_KEY,
    SELECT_SCOPE,
    SELECT_CALLER,
    SELECT_FINGERPRINT,
    SELECT_IGNORED,
    SELECT_CALLER_IGNORED,
    SELECT_USER
};

bool selectors_parse(struct selectors *selectors, enum selector_use use, struct slice text,
                     struct arena *arena, struct error *error);

struct identity_rules {
    struct selectors key, scope, caller, caller_ignore, fingerprint, fingerprint_ignore;
    struct selectors previous_scope; /* its text is null if unset, and may be "none" */
    struct selectors auth_user;
    bool has_user; /* `auth_url` gives one */
    int64_t max_key_length;
    bool key_is_user; /* `key` stands for `auth_user`, which takes booleans and no quoted strings */
    struct secrets secrets;
};

enum {
    DIGEST_SIZE = 16,
    CALLER_MARK_SIZE = 6,
    CALLER_SURVEYED_SELECTORS = 64
};

/* The first half of a SHA-256. */
struct digest {
    uint8_t bytes[DIGEST_SIZE];
};

/* What a record keeps of who asked for what. */
struct digests {
    bool is_format_1; /* they follow that format's rules, and have neither secret nor marks */
    uint32_t secret_id;
    struct digest caller, fingerprint;
    bool is_keyed; /* the fingerprint of a large body, which took GMAC under the caller's key */
    bool has_bytes;
    struct digest bytes;       /* the same, with the body by its bytes: most retries need no more */
    struct slice caller_marks; /* one for each name that counted; see caller.h */
};

struct identity_input {
    const struct request *request;
    struct slice normal_path;
    struct slice body;
    size_t max_decoded_size; /* a coded body that is larger than this is taken by its bytes */
    bool peer_is_trusted;
    bool is_observed; /* it gets an id that no guarded request has */
    bool may_stay_partial;
    const struct sha256 *user; /* see user.h; null while it is not known */
};

/* Borrows the rules, and what the input points to. */
struct identity {
    struct store_id id;
    struct digests digests;   /* for a record of its own */
    struct sha256 caller_key; /* seals that record's answer; never stored */
    uint64_t selectors_found; /* a bit for each of the first selectors of `caller` */
    bool fell_back;           /* `caller` found nothing, so the default stood in */
    bool is_partial;          /* it has `bytes` but no fingerprint, until identity_complete() */
    const struct identity_rules *rules;

    /* The rest is identity/'s own. */
    struct identity_input input;
    struct sha256 key_digest, request_digest;
    struct other_reading { /* of the body, as some record took it */
        enum {
            READING_UNWANTED,
            READING_WANTED,
            READING_DONE
        } state;
        bool is_keyed;
        struct sha256 caller_key, request_digest;
    } other;
    struct caller_part *selected;
    size_t selected_count;
    bool has_distinguishing_part; /* by one of those */
    struct arena arena;
};

enum key_status {
    KEY_FOUND,
    KEY_MISSING,
    KEY_NEEDS_USER, /* there is a key, but the rules have a user and the input has none */
    KEY_INVALID     /* the error says why, and never quotes the key */
};

/* Judges by the head alone, so that a keyless request can stream. KEY_FOUND also covers a key that
 * may yet turn up in the body. */
enum key_status identity_peek(const struct identity_rules *rules, const struct request *request,
                              struct error *error);

/* Fills `identity` if the result is KEY_FOUND. Reads the body once. */
enum key_status identity_compute(const struct identity_rules *rules,
                                 const struct identity_input *input, struct identity *identity,
                                 struct error *error);

/* After IDENTITY_UNDECIDED, with what identity_compare() was given and gave. */
void identity_expect(struct identity *identity, const struct digests *stored,
                     const struct sha256 *caller_key);

/* Does whatever costly reading is still to do. */
void identity_complete(struct identity *identity);

/* Also safe on a zeroed identity. */
void identity_free(struct identity *identity);

enum identity_match {
    IDENTITY_SAME,
    IDENTITY_OTHER_CALLER,
    IDENTITY_OTHER_REQUEST,
    IDENTITY_UNDECIDED /* the caller is the same, but a large body must be read first */
};

/* Compares by the rules that the record was made under, whose secret must be among the daemon's.
 * For IDENTITY_SAME, `caller_key` is the one that sealed its response. */
enum identity_match identity_compare(const struct identity *identity, const struct digests *stored,
                                     struct sha256 *caller_key);

struct caller_differences {
    struct caller_difference {
        struct slice selector; /* as in `header:x-tenant`; the name is the client's text */
        bool may_be_ignored;   /* it counts only because nobody has heard of it */
    } items[8];
    size_t count;
    struct slice names; /* those selectors, with commas between */
    bool lacks_some;    /* the record counted a name that this request does not have */
};

/* After IDENTITY_OTHER_CALLER. A record of format 1 cannot tell. */
void identity_find_differences(const struct identity *identity, const struct digests *stored,
                               struct caller_differences *differences, struct arena *arena);

/* The id for a key that an operator typed: one part, or one for each side of `a + b`. */
bool identity_id_for_key(const struct identity_rules *rules, const struct identity_input *input,
                         struct slices key_parts, struct store_id *id, struct error *error);
