/* `h2_load PORT SECONDS LIMIT FIRST_KEY KEYS ANSWER FILE...` is load.lua for HTTP/2, since h2load
 * cannot vary a header. It sends the files in turn, with a key in place of the run of '#', for
 * SECONDS or LIMIT requests. It fails unless each gets the status and body in ANSWER. */
#include "base/memory.h"
#include "h2.h"
#include "message.h"

#include <err.h>
#include <poll.h>
#include <stdio.h>

enum {
    CONNECTIONS = 8,
    STREAMS = 8, /* on each */
    MOST_FILES = 16,
    PATIENCE_SECONDS = 30
};

struct request {
    struct h2_message message;
    char *digits; /* null if it has no key */
};

struct stream {
    struct slice unsent, unreceived;
    bool has_status, has_grpc_ok;
};

static struct request requests[MOST_FILES];
static struct h2_message answer;
static size_t request_count, limit, first_key, keys, sent, answered;
static double deadline;

static ssize_t read_body(nghttp2_session *, int32_t, uint8_t *frame, size_t room, uint32_t *flags,
                         nghttp2_data_source *source, void *)
{
    return h2_take(source->ptr, frame, room, flags);
}

static void send_next(nghttp2_session *session, struct stream *stream)
{
    if (sent >= limit || now() >= deadline)
        return;
    size_t number = sent++ % keys;
    struct request *request = &requests[number % request_count];
    if (request->digits)
        write_key(request->digits, first_key + number);
    *stream = (struct stream){.unsent = request->message.body, .unreceived = answer.body};
    nghttp2_data_provider body = {{.ptr = &stream->unsent}, read_body};
    require(nghttp2_submit_request(session, nullptr, request->message.fields,
                                   request->message.field_count, &body, stream) > 0,
            "nghttp2_submit_request");
}

static struct slice text_of(const uint8_t *bytes, size_t size)
{
    return (struct slice){(const char *)bytes, size};
}

static struct slice answer_status(void)
{
    return text_of(answer.fields[0].value, answer.fields[0].valuelen);
}

static int on_field(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                    size_t name_size, const uint8_t *value, size_t value_size, uint8_t, void *)
{
    struct stream *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (slice_equal(text_of(name, name_size), SLICE(":status")))
        stream->has_status = slice_equal(text_of(value, value_size), answer_status());
    else if (slice_equal(text_of(name, name_size), SLICE("grpc-status")))
        stream->has_grpc_ok = slice_equal(text_of(value, value_size), SLICE("0"));
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t, int32_t id, const uint8_t *data, size_t size,
                   void *)
{
    struct stream *stream = nghttp2_session_get_stream_user_data(session, id);
    if (size > stream->unreceived.size || memcmp(data, stream->unreceived.data, size) != 0)
        errx(EXIT_FAILURE, "not the upstream's answer: %.*s", (int)size, (const char *)data);
    stream->unreceived = slice_after(stream->unreceived, size);
    return 0;
}

static int on_close(nghttp2_session *session, int32_t id, uint32_t error, void *)
{
    struct stream *stream = nghttp2_session_get_stream_user_data(session, id);
    bool is_grpc = slice_equal(answer_status(), SLICE("200"));
    if (error)
        errx(EXIT_FAILURE, "stream %d was reset: %s", id, nghttp2_http2_strerror(error));
    if (!stream->has_status || stream->unreceived.size || stream->has_grpc_ok != is_grpc)
        errx(EXIT_FAILURE, "stream %d had the wrong status, or a short body", id);
    answered++;
    send_next(session, stream);
    return 0;
}

static nghttp2_session *open_session(void)
{
    nghttp2_session_callbacks *callbacks;
    require(nghttp2_session_callbacks_new(&callbacks) == 0, "nghttp2");
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    nghttp2_session *session;
    require(nghttp2_session_client_new(&session, callbacks, nullptr) == 0, "nghttp2");
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_submit_settings(session, 0, nullptr, 0);
    return session;
}

/* The files are kept to the end. */
static void load_files(const char *answer_path, char **paths)
{
    struct buffer text = message_load(answer_path);
    answer = h2_parse(buffer_slice(&text));
    for (; *paths; paths++) {
        text = message_load(*paths);
        requests[request_count++] =
            (struct request){h2_parse(buffer_slice(&text)), memchr(text.data, '#', text.size)};
    }
}

int main(int argc, char **argv)
{
    require(argc > 7 && argc <= 7 + MOST_FILES,
            "usage: h2_load PORT SECONDS LIMIT FIRST_KEY KEYS ANSWER FILE...");
    limit = strtoul(argv[3], nullptr, 10);
    first_key = strtoul(argv[4], nullptr, 10);
    keys = strtoul(argv[5], nullptr, 10);
    load_files(argv[6], argv + 7);

    static struct stream streams[CONNECTIONS][STREAMS];
    nghttp2_session *sessions[CONNECTIONS];
    struct pollfd sockets[CONNECTIONS];
    double start = now();
    deadline = start + strtod(argv[2], nullptr);
    for (size_t i = 0; i < CONNECTIONS; i++) {
        sockets[i] =
            (struct pollfd){connect_to((uint16_t)strtoul(argv[1], nullptr, 10)), POLLIN, 0};
        sessions[i] = open_session();
        for (size_t j = 0; j < STREAMS; j++)
            send_next(sessions[i], &streams[i][j]);
        require(h2_write(sessions[i], sockets[i].fd), "write");
    }

    while (answered < sent) {
        if (poll(sockets, CONNECTIONS, PATIENCE_SECONDS * 1000) <= 0)
            errx(EXIT_FAILURE, "no answer for %d seconds", PATIENCE_SECONDS);
        for (size_t i = 0; i < CONNECTIONS; i++)
            if (sockets[i].revents &&
                !(h2_read(sessions[i], sockets[i].fd) && h2_write(sessions[i], sockets[i].fd)))
                errx(EXIT_FAILURE, "a connection broke after %zu answers", answered);
    }
    printf("{\"requests\": %zu, \"seconds\": %f}\n", answered, now() - start);
    return EXIT_SUCCESS;
}
