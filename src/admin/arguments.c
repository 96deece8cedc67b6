#include "admin/arguments.h"

#include "base/text.h"
#include "http/path.h"
#include "identity/selector.h"
#include "identity/user.h"

static bool read_headers(struct admin_call *call, struct headers *headers, struct error *error)
{
    struct slices lines = admin_call_options(call, "header");
    for (size_t i = 0; i < lines.count; i++) {
        struct slice value = lines.items[i];
        struct slice name = slice_cut(&value, ':');
        if (name.size == lines.items[i].size || !http_is_token(name))
            return error_set(error, "--header number %zu is not of the form 'Name: value'", i + 1);
        if (!http_is_field_value(value))
            return error_set(error, "the value of %.*s has a line break or control character",
                             SLICE_ARGS(name));
        headers_add(headers, &call->arena, name, slice_trim(value));
    }
    return headers_mark_hop_by_hop(headers, headers) ||
           error_set(error, "Connection names too many headers");
}

static bool read_request(struct admin_call *call, struct request *request, struct error *error)
{
    struct slice method = admin_call_option(call, "method");
    request->method = method.data ? method : SLICE("POST");
    if (!http_is_token(request->method))
        return error_set(error, "--method takes an HTTP method, such as POST");

    request->query = request->target = admin_call_option(call, "path");
    request->path = slice_cut(&request->query, '?');
    if (!slice_starts_with(request->path, SLICE("/")))
        return error_set(error, "--path must start with a slash");

    if (!read_headers(call, &request->headers, error))
        return false;
    const struct header *host = headers_find(&request->headers, HEADER_HOST);
    if (host)
        request->authority = host->value;
    return true;
}

static bool id_for_key(struct admin_call *call, struct slices key_parts, bool is_previous,
                       struct store_id *id, struct error *error)
{
    struct request request = {};
    if (!read_request(call, &request, error))
        return false;
    struct identity_input input = {.request = &request,
                                   .normal_path = path_normalize(request.path, &call->arena),
                                   .body = buffer_slice(&call->body)};
    const struct route *route =
        config_route(call->daemon->config, request_host_name(&request), input.normal_path);
    const struct identity_rules *rules =
        is_previous && route->previous_identity ? route->previous_identity : &route->identity;
    struct slices user_parts = admin_call_options(call, "user");
    struct sha256 user = user_from_parts(user_parts);
    input.user = &user;
    if (selectors_have(&rules->scope, SELECTOR_USER) && user_parts.count != rules->auth_user.count)
        return error_set(error, "the route's scope has user, so give --user for each value of %s",
                         rules->auth_user.text);
    return identity_id_for_key(rules, &input, key_parts, id, error);
}

static bool read_id(struct admin_call *call, bool is_previous, struct store_id *id,
                    struct error *error)
{
    struct slices key_parts = admin_call_options(call, "key");
    if (key_parts.count)
        return id_for_key(call, key_parts, is_previous, id, error);
    return text_unhex(slice_trim(admin_call_option(call, "id")), id->bytes, STORE_ID_SIZE) ||
           error_set(error,
                     "an id is %d hexadecimal digits, as in the log and in `keys list`; to find "
                     "the id of a client's key, use `keys show --key KEY --path PATH`",
                     2 * STORE_ID_SIZE);
}

bool arguments_id(struct admin_call *call, struct store_id *id, struct error *error)
{
    return read_id(call, false, id, error);
}

bool arguments_previous_id(struct admin_call *call, struct store_id *id, struct error *error)
{
    return read_id(call, true, id, error);
}

bool arguments_attempt(struct admin_call *call, const struct token **attempt, struct error *error)
{
    struct slice text = admin_call_option(call, "attempt");
    struct token *token = text.data ? arena_alloc(&call->arena, sizeof *token) : nullptr;
    *attempt = token;
    return !token || text_unhex(slice_trim(text), token->bytes, TOKEN_SIZE) ||
           error_set(error,
                     "an attempt is %d hexadecimal digits, as in Idempotency-Attempt and in "
                     "`keys list --json`",
                     2 * TOKEN_SIZE);
}

bool arguments_response(struct admin_call *call, struct response *response, struct error *error)
{
    int64_t status = 0;
    *response = (struct response){};
    if (slice_to_number(admin_call_option(call, "status"), &status) && status < STATUS_LIMIT)
        response->status = (int)status;
    return read_headers(call, &response->headers, error);
}
