#include "front/checks.h"

#include "http/start_line.h"

#include <stdio.h>

const struct refusal refusal_head_too_large = {431, "head_too_large",
                                               "The request's head is too large",
                                               "its first line and headers exceed max_header_size"};

const struct problem problem_slow_head = {
    408, "request_timeout", "The request's head came too slowly",
    "The head was not complete within header_timeout. Nothing ran; send the request again.",
    RETRY_SAFE};

const struct problem problem_slow_body = {
    408, "request_timeout", "The request's body stalled",
    "The body made no progress for idle_timeout. Send the request again, with the same key.",
    RETRY_SAFE};

static const struct refusal none;

struct refusal refusal_malformed(const char *cause)
{
    return (struct refusal){400, "bad_request", "The request is malformed", cause};
}

struct refusal refusal_unsupported(int status, const char *cause)
{
    return (struct refusal){status, "not_supported", "The request is not supported", cause};
}

struct problem refusal_problem(struct refusal refusal, char detail[REFUSAL_DETAIL_SIZE])
{
    snprintf(detail, REFUSAL_DETAIL_SIZE, "The request was refused: %s.", refusal.cause);
    return (struct problem){refusal.status, refusal.code, refusal.title, detail, RETRY_NEVER};
}

struct refusal check_method(struct slice method)
{
    if (slice_equal(method, SLICE("CONNECT")))
        return refusal_unsupported(501, "this is a reverse proxy, so CONNECT is not served");
    return none;
}

struct refusal check_host(struct request *request, bool may_be_missing)
{
    const struct header *host = nullptr;
    for (size_t i = 0; i < request->headers.count; i++) {
        if (request->headers.lines[i].kind != HEADER_HOST)
            continue;
        if (host)
            return refusal_malformed("Host is repeated");
        host = &request->headers.lines[i];
    }
    if (!host)
        return may_be_missing ? none : refusal_malformed("Host is missing");
    if (!authority_is_valid(host->value))
        return refusal_malformed("Host is not a host name and a port");
    if (!request->authority.size)
        request->authority = host->value;
    return none;
}

struct refusal check_hop_lines(const struct headers *lines, struct request *request,
                               bool *expects_continue)
{
    request->accepts_trailers = headers_have_token(lines, HEADER_TE, SLICE("trailers"));
    const struct header *expect = headers_find(lines, HEADER_EXPECT);
    *expects_continue = expect && expect->value.size;
    if (*expects_continue && !slice_equal_nocase(expect->value, SLICE("100-continue")))
        return refusal_unsupported(417, "the only expectation understood is 100-continue");
    return none;
}
