/* A request and its rules, written as text. Shared by the unit tests, fuzzers and benchmark. */
#pragma once

#include "identity/identity.h"

#define JSON "application/json"
#define FORM "application/x-www-form-urlencoded"
#define MULTIPART "multipart/form-data; boundary=B"
#define PART(parameters, rest) \
    "--B\r\nContent-Disposition: form-data; " parameters "\r\n" rest "\r\n"
#define FIELD(name, value) PART("name=\"" name "\"", "\r\n" value)
#define END "--B--\r\n"

/* What is left out takes the daemon's default, or that of a keyed POST to /charges. */
struct sample {
    const char *key, *scope, *caller, *caller_ignore, *fingerprint, *ignore;
    const char *secrets[2];
    int64_t max_key_length;

    const char *method, *target, *host;
    const char *key_lines; /* in place of "Idempotency-Key: k" */
    const char *lines;     /* more header lines, separated by \n */
    const char *type;
    const char *body;
    struct slice raw_body; /* for one that holds a NUL */
    uint8_t certificate;   /* the first byte of its digest; 0 for none */
    bool trusted;
};

struct built_sample {
    struct arena arena;
    struct identity_rules rules;
    struct request request;
    struct identity_input input;
    struct identity identity;
};

/* Aborts on a bad selector. */
void sample_build(struct built_sample *built, struct sample sample);

/* The same, and computes the identity. Aborts without a key. */
void sample_identify(struct built_sample *built, struct sample sample);

void sample_free(struct built_sample *built);

struct sample_result {
    enum key_status peeked, status;
    struct {
        struct store_id id;
        struct digest caller, fingerprint; /* the fingerprint before the caller's key is mixed in */
    } identity;
    struct error error;
};

struct sample_result sample_judge(struct sample sample);

/* The letters of what differs, from "ICF": id, caller, fingerprint. The id salts the other two, so
 * "I" stands alone. Aborts unless both have a key. */
const char *sample_compare(struct sample a, struct sample b);

#define WITH(...) ((struct sample){__VA_ARGS__})
#define ASSERT_COMPARES(expected, a, b) ck_assert_str_eq(sample_compare(a, b), expected)
