/* Who is asking: the named values that set a caller apart, and their digests. Private to identity/.
 *
 * A record keeps a mark for each name that counted: a checksum of the name, and two bytes of a
 * keyed digest of its values. Marks choose what is compared, and tell what differs. Only the digest
 * of all the values together decides. */
#pragma once

#include "identity/request_view.h"

/* Reads the selectors other than headers and cookies, which may need the body. */
void caller_read_selectors(struct identity *identity, struct request_view *view);

struct caller_digest {
    struct sha256 key; /* never stored */
    struct slice marks;
    uint64_t selectors_found;
    bool fell_back;
};

/* Counts what the rules say, and besides that each name in the marks `earlier`. */
struct caller_digest caller_digest(const struct identity *identity, const struct secret *secret,
                                   struct slice earlier, struct arena *arena);

void caller_find_differences(const struct identity *identity, const struct secret *secret,
                             struct slice earlier, struct caller_differences *differences,
                             struct arena *arena);

/* Adds every header and cookie that might say who is calling, proofs included, whatever `caller`
 * and `caller_ignore` say. */
void caller_hash_credentials(const struct identity_rules *rules, const struct identity_input *input,
                             struct hash *hash);
