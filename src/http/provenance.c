#include "http/provenance.h"

enum {
    VERSION_DIGITS = 2,
    TRACE_ID_DIGITS = 32,
    PARENT_ID_DIGITS = 16,
    FLAGS_DIGITS = 2,
    TRACEPARENT_SIZE = VERSION_DIGITS + TRACE_ID_DIGITS + PARENT_ID_DIGITS + FLAGS_DIGITS + 3
};

static struct slice take_last_item(struct slice *list)
{
    const char *comma = memrchr(list->data, ',', list->size);
    size_t start = comma ? (size_t)(comma - list->data) + 1 : 0;
    struct slice item = slice_after(*list, start);
    list->size = comma ? start - 1 : 0;
    return slice_trim(item);
}

/* Some load balancers write `10.0.0.1:443` or `[::1]:443`. */
static struct slice without_port(struct slice item)
{
    struct slice rest = item;
    if (slice_starts_with(item, SLICE("[")))
        return slice_after(slice_cut(&rest, ']'), 1);
    struct slice host = slice_cut(&rest, ':');
    return memchr(host.data, '.', host.size) ? host : item;
}

struct slice request_client(const struct request *request, const struct cidrs *trusted)
{
    struct slice client = slice_of(request->peer.address);
    if (!peer_is_trusted(&request->peer, trusted))
        return client;
    for (size_t i = request->headers.count; i > 0; i--) {
        const struct header *line = &request->headers.lines[i - 1];
        if (line->kind != HEADER_X_FORWARDED_FOR)
            continue;
        for (struct slice list = line->value; list.size;) {
            struct slice address = without_port(take_last_item(&list));
            struct ip ip;
            if (!ip_parse(&ip, address))
                return client;
            client = address;
            if (!cidrs_contain(trusted, &ip))
                return client;
        }
    }
    return client;
}

static bool is_lower_hex(struct slice text, size_t digits)
{
    for (size_t i = 0; i < text.size; i++)
        if (!ascii_is_digit(text.data[i]) && (text.data[i] < 'a' || text.data[i] > 'f'))
            return false;
    return text.size == digits;
}

/* An id of only zeros is invalid. */
static bool is_id(struct slice text, size_t digits)
{
    return is_lower_hex(text, digits) &&
           !slice_starts_with(SLICE("00000000000000000000000000000000"), text);
}

static struct slice read_trace_id(struct slice traceparent)
{
    struct slice rest = traceparent;
    struct slice version = slice_cut(&rest, '-');
    struct slice trace_id = slice_cut(&rest, '-');
    struct slice parent_id = slice_cut(&rest, '-');
    struct slice flags = slice_cut(&rest, '-');
    /* Only later versions may add fields. */
    bool is_valid = is_lower_hex(version, VERSION_DIGITS) && !slice_equal(version, SLICE("ff")) &&
                    is_id(trace_id, TRACE_ID_DIGITS) && is_id(parent_id, PARENT_ID_DIGITS) &&
                    is_lower_hex(flags, FLAGS_DIGITS) &&
                    (traceparent.size == TRACEPARENT_SIZE || !slice_equal(version, SLICE("00")));
    return is_valid ? trace_id : SLICE("");
}

struct slice request_trace_id(const struct request *request)
{
    const struct header *found = nullptr;
    for (size_t i = 0; i < request->headers.count; i++) {
        if (!slice_equal_nocase(request->headers.lines[i].name, SLICE("traceparent")))
            continue;
        if (found)
            return SLICE("");
        found = &request->headers.lines[i];
    }
    return found ? read_trace_id(found->value) : SLICE("");
}
