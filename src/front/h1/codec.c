#include "front/h1/codec.h"

#include "base/invariant.h"
#include "base/memory.h"
#include "base/text.h"
#include "http/date.h"

#include <arpa/inet.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http_struct.h>
#include <event2/keyvalq_struct.h>

/* evhttp has one callback per server, and calls it from inside codec_parse(). */
static thread_local struct evhttp_request *just_parsed;

static void on_parsed(struct evhttp_request *request, void *)
{
    just_parsed = request;
}

struct evhttp *codec_server_new(struct event_base *base,
                                struct bufferevent *(*on_accept)(struct event_base *, void *),
                                void *argument)
{
    struct evhttp *server = memory_check(evhttp_new(base));
    evhttp_set_default_content_type(server, nullptr);
    evhttp_set_gencb(server, on_parsed, nullptr);
    evhttp_set_bevcb(server, on_accept, argument);
    return server;
}

struct bufferevent *codec_init(struct codec *codec, struct event_base *base)
{
    codec->bufferevent = memory_check(bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE));
    bufferevent_incref(codec->bufferevent);
    return codec->bufferevent;
}

static void describe_peer(const struct sockaddr *address, struct peer *peer)
{
    if (address->sa_family == AF_INET) {
        const struct in_addr *v4 = &((const struct sockaddr_in *)address)->sin_addr;
        peer_set_ip(peer, ip_from_bytes(v4, sizeof *v4));
    } else if (address->sa_family == AF_INET6) {
        const struct in6_addr *v6 = &((const struct sockaddr_in6 *)address)->sin6_addr;
        peer_set_ip(peer, ip_from_bytes(v6, sizeof *v6));
    } else {
        memcpy(peer->address, "unix", sizeof "unix");
    }
}

static uid_t peer_uid(int fd)
{
    struct ucred credentials = {.uid = (uid_t)-1};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &(socklen_t){sizeof credentials});
    return credentials.uid;
}

int codec_take_socket(struct codec *codec, struct peer *peer)
{
    /* Undocumented, and pinned by a test: the callbacks' argument is the connection. */
    void *connection;
    bufferevent_getcb(codec->bufferevent, nullptr, nullptr, nullptr, &connection);
    codec->connection = connection;
    if (!connection)
        return -1;

    int fd = bufferevent_getfd(codec->bufferevent);
    describe_peer(evhttp_connection_get_addr(connection), peer);
    if (evhttp_connection_get_addr(connection)->sa_family == AF_UNIX)
        peer->uid = peer_uid(fd);
    bufferevent_setfd(codec->bufferevent, -1);
    evbuffer_unfreeze(bufferevent_get_input(codec->bufferevent), 0);
    evbuffer_unfreeze(bufferevent_get_output(codec->bufferevent), 1);
    return fd;
}

void codec_parse(struct codec *codec, struct slice head, struct headers *headers,
                 struct arena *arena)
{
    just_parsed = nullptr;
    evbuffer_add(bufferevent_get_input(codec->bufferevent), head.data, head.size);
    bufferevent_trigger(codec->bufferevent, EV_READ, 0);
    INVARIANT(just_parsed, "evhttp refused a head that had been checked");
    codec->request = just_parsed;

    const struct evkeyvalq *lines = evhttp_request_get_input_headers(codec->request);
    for (const struct evkeyval *line = lines->tqh_first; line; line = line->next.tqe_next)
        headers_add(headers, arena, slice_of(line->key), slice_trim(slice_of(line->value)));
}

void codec_forget_lines(struct codec *codec)
{
    evhttp_clear_headers(evhttp_request_get_input_headers(codec->request));
}

static void add_line(struct evkeyvalq *lines, const char *name, const char *value)
{
    int status = evhttp_add_header(lines, name, value);
    INVARIANT(status == 0, "evhttp refused a response's %s line", name);
}

static bool is_own_date(const struct header *line)
{
    return line->kind == HEADER_DATE && header_is_forwarded(line);
}

/* Those that evhttp acts on. It would add a Date of its own if it saw none. */
static void add_lines(struct evkeyvalq *lines, const struct response *response,
                      const struct response_framing *framing, struct arena *arena)
{
    char digits[TEXT_NUMBER_SIZE];
    if (framing->length != LENGTH_UNKNOWN)
        add_line(lines, "Content-Length", text_number((uint64_t)framing->length, digits).data);
    if (date_is_missing(&response->headers))
        add_line(lines, "Date", date_now());
    for (size_t i = 0; i < response->headers.count; i++) {
        const struct header *line = &response->headers.lines[i];
        if (is_own_date(line))
            add_line(lines, arena_copy(arena, line->name).data,
                     arena_copy(arena, line->value).data);
    }
    if (framing->connection)
        add_line(lines, "Connection", framing->connection);
}

/* Without the empty line that ends it. */
static void take_head(struct evbuffer *formatted, struct buffer *out)
{
    size_t size = evbuffer_get_length(formatted);
    evbuffer_remove(formatted, buffer_reserve(out, size), size);
    out->size += size - strlen("\r\n");
}

void codec_format(struct codec *codec, const struct response *response,
                  const struct response_framing *framing, struct buffer *out)
{
    struct evhttp_request *request = codec->request;
    uint64_t memory[32];
    struct arena arena;
    arena_init(&arena, memory, sizeof memory);

    add_lines(evhttp_request_get_output_headers(request), response, framing, &arena);
    request->minor = framing->ends_at_close ? 0 : 1; /* its only way not to announce chunks */
    evhttp_send_reply_start(request, response->status,
                            response->reason.size ? arena_copy(&arena, response->reason).data
                                                  : nullptr);
    arena_free(&arena);
    take_head(bufferevent_get_output(codec->bufferevent), out);

    /* evhttp has nothing to decide about these, and would allocate and printf() each. */
    for (size_t i = 0; i < response->headers.count; i++) {
        const struct header *line = &response->headers.lines[i];
        if (!header_is_forwarded(line) || is_own_date(line))
            continue;
        INVARIANT(!line->value.size || !memchr(line->value.data, '\n', line->value.size),
                  "a response's %.*s line holds a line feed", SLICE_ARGS(line->name));
        header_write(out, line->name, line->value);
    }
    buffer_add(out, SLICE("\r\n"));
}

void codec_finish(struct codec *codec)
{
    /* Bodies and connections are ended elsewhere. Told this, evhttp just awaits the next head. */
    struct evhttp_request *request = codec->request;
    request->minor = 1;
    request->chunked = 0;
    evhttp_clear_headers(evhttp_request_get_output_headers(request));
    evhttp_send_reply_end(request);
    codec->request = nullptr;
}

void codec_free(struct codec *codec)
{
    if (codec->connection)
        evhttp_connection_free(codec->connection);
    bufferevent_decref(codec->bufferevent);
}
