/* Reads JSON without loss, into a canonical form that two documents share only if they have the
 * same value, and follows pointers on the way. docs/formats.md describes the form. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "identity/hash.h"

enum {
    JSON_DEPTH_LIMIT = 512
};

/* A pointer to follow during one json_read(). Set the first two fields and zero the rest. */
struct json_probe {
    struct slices steps; /* from json_parse_pointer() */
    bool drop;           /* leave the value out of the canonical form */

    bool ambiguous;     /* a member on the way comes twice, and not spelled alike */
    struct slice value; /* as spelled in the document; empty if there is none */

    size_t steps_taken;
    struct slice *seen; /* the value at each step */
};

struct json_probes {
    struct json_probe *items;
    size_t count;
};

/* Splits an RFC 6901 pointer into its steps, spelled as canonical names. */
bool json_parse_pointer(struct slice pointer, struct slices *steps, struct arena *arena,
                        struct error *error);

/* `canonical` lives in the arena. The error never quotes the document. `bulk_key` is for the
 * digests of large objects, and may be null. */
bool json_read_keyed(struct slice document, struct json_probes probes,
                     const struct sha256 *bulk_key, struct slice *canonical, struct arena *arena,
                     struct error *error);

static inline bool json_read(struct slice document, struct json_probes probes,
                             struct slice *canonical, struct arena *arena, struct error *error)
{
    return json_read_keyed(document, probes, nullptr, canonical, arena, error);
}

/* The characters of a canonical string, or a canonical number in plain decimals. A number that
 * would be longer than `limit` is cut to one byte more. */
bool json_to_text(struct slice canonical, size_t limit, struct slice *text, struct arena *arena,
                  struct error *error);
