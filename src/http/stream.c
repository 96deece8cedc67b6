#include "http/stream.h"

static const struct {
    const char *name;
    bool proves_unsent;
} errors[STREAM_ERROR_COUNT] = {
    [STREAM_UNREACHABLE] = {"unreachable", true}, [STREAM_NO_CONNECTION] = {"no connection", true},
    [STREAM_CLOSED] = {"closed", false},          [STREAM_MALFORMED] = {"malformed", false},
    [STREAM_STALLED] = {"stalled", false},        [STREAM_SHUTDOWN] = {"shutdown", false},
};

bool stream_error_proves_unsent(enum stream_error error)
{
    return errors[error].proves_unsent;
}

const char *stream_error_name(enum stream_error error)
{
    return errors[error].name;
}

void stream_respond(struct stream *stream, const struct response *response, struct slice body)
{
    struct response sized = *response;
    sized.length = response_length(response, body.size);
    stream_send_head(stream, &sized);
    stream_write(stream, body);
    stream_end(stream, &response->trailers);
}
