/* The fields of a query, a URL-encoded body or a multipart body, in canonical order. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "identity/hash.h"
#include "identity/members.h"

/* Each field is a member of `text`: its name, then "=" and its value if it has one, or the digest
 * of a part. Borrows from the source and the arena. Zeroed, it has no fields. */
struct form {
    struct members fields;
    const char *text;
    struct buffer parts;           /* the text of a multipart form */
    const struct sha256 *bulk_key; /* for the digests of its parts */
    bool multipart;
    bool bad_escape; /* a percent sign was taken as it stands, which not every server does */
};

/* After either, even if it fails, call form_free(). The errors never quote the source. */
bool form_read_urlencoded(struct form *form, struct slice source, struct arena *arena,
                          struct error *error);
bool form_read_multipart(struct form *form, struct slice content_type, struct slice body,
                         const struct sha256 *bulk_key, struct arena *arena, struct error *error);

void form_free(struct form *form);

struct slice form_name(const struct form *form, size_t index);
struct slice form_value(const struct form *form, size_t index);

/* Adds all that is compared of a field. */
void form_hash_field(const struct form *form, size_t index, struct hash *hash);
