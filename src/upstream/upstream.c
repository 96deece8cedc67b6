#include "upstream/upstream.h"

#include "upstream/backend.h"
#include "upstream/h1.h"
#include "upstream/h2.h"

static bool takes_http2(const struct upstream_request *request, enum upstream_protocol protocol)
{
    /* These need a connection to themselves. */
    if (request->logs_in || request->upgrade.size)
        return false;
    return protocol == PROTOCOL_AUTO ? request->is_grpc : protocol == PROTOCOL_HTTP2;
}

struct stream *upstream_open(struct pool *pool, const struct upstream_request *request,
                             const struct stream_events *events, void *owner)
{
    const struct upstream_settings *settings = pool->settings;
    const struct endpoint *first = &settings->endpoints.items[0];
    struct upstream_request addressed = *request;
    struct endpoint_text own_name;
    if (settings->host_header) {
        addressed.authority = slice_of(settings->host_header);
    } else if (!request->authority.size) {
        own_name = endpoint_format(first);
        addressed.authority = first->is_unix ? SLICE("localhost") : slice_of(own_name.text);
    }
    return takes_http2(request, settings->protocol) ? h2_open(pool, &addressed, events, owner)
                                                    : h1_open(pool, &addressed, events, owner);
}
