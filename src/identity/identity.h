/* What makes two requests the same: the record's id, the caller and the fingerprint. No I/O and no
 * shared state, so any thread may call it. What is hashed is part of the stored format. */
#pragma once

#include "base/error.h"
#include "http/message.h"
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
    SELECT_IGNORED
};

bool selectors_parse(struct selectors *selectors, enum selector_use use, struct slice text,
                     struct arena *arena, struct error *error);

struct identity_rules {
    struct selectors key, scope, caller, fingerprint, fingerprint_ignore;
    int64_t max_key_length;
};

enum {
    DIGEST_SIZE = 16
};

/* The first half of a SHA-256. */
struct digest {
    uint8_t bytes[DIGEST_SIZE];
};

struct identity {
    struct store_id id;
    struct digest caller, fingerprint;
};

struct identity_input {
    const struct request *request;
    struct slice normal_path;
    struct slice body;
};

enum key_status {
    KEY_FOUND,
    KEY_MISSING,
    KEY_INVALID /* the error says why, and never quotes the key */
};

/* Judges by the head alone, so that a keyless request can stream. KEY_FOUND also covers a key that
 * may yet turn up in the body. */
enum key_status identity_peek(const struct identity_rules *rules, const struct request *request,
                              struct error *error);

/* Fills `identity` if the result is KEY_FOUND. Reads the body once. */
enum key_status identity_compute(const struct identity_rules *rules,
                                 const struct identity_input *input, struct identity *identity,
                                 struct error *error);

/* The id for a key that an operator typed: one part, or one for each side of `a + b`. */
bool identity_id_for_key(const struct identity_rules *rules, const struct identity_input *input,
                         struct slices key_parts, struct store_id *id, struct error *error);
