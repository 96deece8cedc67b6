/* Hashes a whole query or body: by value where it can be read, and by its bytes otherwise. */
#pragma once

#include "identity/request_view.h"

enum content_extent {
    CONTENT_WHOLE,
    CONTENT_LESS_IGNORED
};

void content_hash_query(struct request_view *view, enum content_extent extent, struct hash *hash);
void content_hash_body(struct request_view *view, enum content_extent extent, struct hash *hash);

/* The body's bytes, with the header lines that would be needed to make sense of them. */
void content_hash_unread_body(const struct request_view *view, struct hash *hash);
