/* The value of the selector `user`, which `auth_url` gives. Only its digest is ever needed. */
#pragma once

#include "identity/identity.h"

/* From one value, or one for each side of `a + b`. */
struct sha256 user_from_parts(struct slices parts);

/* Reads `auth_user` from an answer. The error never quotes it. */
bool user_from_response(const struct identity_rules *rules, const struct response *response,
                        struct slice body, struct sha256 *user, struct error *error);

/* Equal only for requests that `auth_url` cannot tell apart. `context` is added as it is. */
struct sha256 user_question_digest(const struct identity_rules *rules,
                                   const struct identity_input *input, struct slices context);
