#include "http/start_line.h"

static enum request_line_status parse_version(struct slice version, bool *is_http_1_0)
{
    if (version.size != strlen("HTTP/1.1") || !slice_starts_with(version, SLICE("HTTP/")) ||
        !ascii_is_digit(version.data[5]) || version.data[6] != '.' ||
        !ascii_is_digit(version.data[7]))
        return REQUEST_LINE_MALFORMED;
    *is_http_1_0 = version.data[7] == '0';
    return version.data[5] == '1' ? REQUEST_LINE_OK : REQUEST_LINE_OTHER_VERSION;
}

/* Raw UTF-8 is allowed, because real clients send it. */
static bool has_only_target_bytes(struct slice target)
{
    for (size_t i = 0; i < target.size; i++) {
        uint8_t byte = (uint8_t)target.data[i];
        if (byte <= ' ' || byte == 0x7f || byte == '#')
            return false;
    }
    return true;
}

static bool split_target(struct request *request)
{
    request->query = request->target;
    request->path = slice_cut(&request->query, '?');
    if (slice_starts_with(request->path, SLICE("/")))
        return true;
    if (slice_equal(request->target, SLICE("*")))
        return slice_equal(request->method, SLICE("OPTIONS"));

    struct slice rest = request->path, scheme = slice_cut(&rest, ':');
    if (!(slice_equal_nocase(scheme, SLICE("http")) ||
          slice_equal_nocase(scheme, SLICE("https"))) ||
        !slice_starts_with(rest, SLICE("//")))
        return false;
    struct slice after_scheme = rest = slice_after(rest, 2);
    request->authority = slice_cut(&rest, '/');
    request->path = slice_after(after_scheme, request->authority.size);
    if (!request->path.size)
        request->path = SLICE("/");
    return authority_is_valid(request->authority);
}

bool request_parse_target(struct request *request)
{
    return http_is_token(request->method) && has_only_target_bytes(request->target) &&
           split_target(request);
}

enum request_line_status request_line_parse(struct slice line, struct request *request,
                                            bool *is_http_1_0)
{
    request->method = slice_cut(&line, ' ');
    request->target = slice_cut(&line, ' ');
    enum request_line_status status = parse_version(line, is_http_1_0);
    if (status == REQUEST_LINE_OK && !request_parse_target(request))
        return REQUEST_LINE_MALFORMED;
    return status;
}

bool status_line_parse(struct slice line, struct response *response, bool *is_http_1_0)
{
    struct slice version = slice_cut(&line, ' '), digits = slice_cut(&line, ' ');
    int64_t status;
    if (parse_version(version, is_http_1_0) != REQUEST_LINE_OK || digits.size != 3 ||
        !slice_to_number(digits, &status) || status < 100)
        return false;
    response->status = (int)status;
    response->reason = line;
    return http_is_field_value(line);
}

static bool is_host_byte(char c, bool bracketed)
{
    c = ascii_lower(c);
    return ascii_is_digit(c) || (c >= 'a' && c <= 'z') || c == '.' || c == '-' ||
           (bracketed && c == ':') || (c && strchr("_~%!$&'()*+;=", c));
}

bool authority_is_valid(struct slice authority)
{
    bool bracketed = slice_starts_with(authority, SLICE("["));
    size_t at = bracketed;
    while (at < authority.size && is_host_byte(authority.data[at], bracketed))
        at++;
    if (at == bracketed || (bracketed && (at == authority.size || authority.data[at++] != ']')))
        return false;
    if (at < authority.size && authority.data[at++] != ':')
        return false;
    while (at < authority.size && ascii_is_digit(authority.data[at]))
        at++;
    return at == authority.size;
}
