#include "identity/user.h"

#include "identity/caller.h"
#include "identity/key.h"

enum {
    LONGEST_PART = 4096,
    LARGEST_DECODED = 1024 * 1024
};

struct sha256 user_from_parts(struct slices parts)
{
    struct hash hash;
    struct sha256 user;
    hash_start(&hash, TAG_VALUE);
    for (size_t i = 0; i < parts.count; i++)
        hash_add(&hash, parts.items[i]);
    hash_finish(&hash, &user, sizeof user);
    return user;
}

/* An application may say `"id": false` or 0 of a stranger, and all strangers would be one user. */
static bool names_someone(struct slices parts)
{
    struct slice first = parts.items[0];
    return !slice_equal(first, SLICE("true")) && !slice_equal(first, SLICE("false")) &&
           !slice_equal(first, SLICE("0"));
}

/* A user is read from a response as a key is from a request. */
bool user_from_response(const struct identity_rules *rules, const struct response *response,
                        struct slice body, struct sha256 *user, struct error *error)
{
    struct identity_rules as_key = {
        .key = rules->auth_user, .max_key_length = LONGEST_PART, .key_is_user = true};
    struct request message = {.headers = response->headers, .length = (int64_t)body.size};
    struct identity_input input = {
        .request = &message, .body = body, .max_decoded_size = LARGEST_DECODED};
    struct arena arena = {};
    struct request_view view;
    struct slices parts;
    request_view_open(&view, &as_key, &input, &arena);
    request_view_decode_body(&view);

    enum key_status status = key_find(&view, true, &parts, error);
    bool found = status == KEY_FOUND && names_someone(parts);
    if (found)
        *user = user_from_parts(parts);
    else if (status != KEY_INVALID)
        error_set(error, "its answer has no value for auth_user = %s", rules->auth_user.text);
    request_view_close(&view);
    arena_free(&arena);
    return found;
}

struct sha256 user_question_digest(const struct identity_rules *rules,
                                   const struct identity_input *input, struct slices context)
{
    const struct request *request = input->request;
    struct hash hash;
    struct sha256 digest;
    hash_start(&hash, TAG_VALUE);
    for (size_t i = 0; i < context.count; i++)
        hash_add(&hash, context.items[i]);
    hash_add(&hash, request->method);
    hash_add(&hash, request->target);
    hash_add(&hash, request->authority);
    hash_add(&hash, slice_of(request->peer.address));
    for (size_t i = 0; input->peer_is_trusted && i < request->headers.count; i++) {
        const struct header *line = &request->headers.lines[i];
        if (line->kind == HEADER_X_FORWARDED_FOR || line->kind == HEADER_FORWARDED)
            hash_add(&hash, line->value);
    }
    hash_add(&hash, SLICE(""));
    hash_add_object(&hash, request->peer.certificate_digest,
                    sizeof request->peer.certificate_digest);
    caller_hash_credentials(rules, input, &hash);
    hash_finish(&hash, &digest, sizeof digest);
    return digest;
}
