#include "front/h1/accept.h"

#include "front/admission.h"
#include "front/h1/input.h"
#include "front/h1/stream.h"
#include "front/h1/timeouts.h"
#include "net/tls.h"

#include <errno.h>
#include <event2/listener.h>

struct acceptor {
    struct front_listener base;
    struct front *front;
    struct acceptor *next_on_thread;
    struct evhttp *server;
    struct evhttp_bound_socket *bound;
    bool tls;
};

/* evhttp takes the listener's argument for itself, so an error must find its acceptor here. */
static thread_local struct acceptor *thread_acceptors;

static void start_http(struct client_conn *client, int fd)
{
    struct front *front = client->front;
    SSL *ssl =
        client->peer.tls ? tls_server_new(front->settings.tls, front->settings.http2) : nullptr;
    client->conn = conn_new(front->loop, fd, ssl);
    client_start_reading(client);
}

static void on_proxy_header(void *owner, bool has_header)
{
    struct client_conn *client = owner;
    if (has_header)
        start_http(client, proxy_reader_free(client->proxy_reader));
    else
        client_close(client, STREAM_CLOSED, "there was no PROXY header to accept");
}

static void adopt_socket(struct client_conn *client)
{
    struct front *front = client->front;
    int fd = codec_take_socket(&client->codec, &client->peer);
    if (fd < 0) {
        client_close(client, STREAM_CLOSED, "evhttp gave up the connection");
    } else if (!front->settings.proxy_protocol) {
        start_http(client, fd);
    } else {
        client->proxy_reader = proxy_reader_new(front, fd, &client->peer, on_proxy_header, client);
        client_set_state(client, CLIENT_IN_PROXY_HEADER);
        if (front->draining)
            client_drain(client);
        proxy_reader_start(client->proxy_reader);
    }
}

/* The steps that must wait until the current event has returned. */
static void on_task(struct task *task)
{
    struct client_conn *client = CONTAINER_OF(task, struct client_conn, task);
    if (client->state == CLIENT_ACCEPTED) {
        adopt_socket(client);
    } else if (client->state == CLIENT_CLOSING) {
        client_finish_closing(client);
    } else if (client->state == CLIENT_CLOSED) {
        framing_free(&client->stream.framing);
        free(client);
    }
}

static void drain(struct front_connection *connection)
{
    client_drain(CONTAINER_OF(connection, struct client_conn, base));
}

static void shut_down(struct front_connection *connection)
{
    client_shut_down(CONTAINER_OF(connection, struct client_conn, base));
}

static bool is_being_served(const struct front_connection *connection)
{
    const struct client_stream *stream =
        &CONTAINER_OF(connection, struct client_conn, base)->stream;
    return stream->request.body_ended && stream->response.state == RESPONSE_NONE;
}

static struct bufferevent *on_accept(struct event_base *base, void *argument)
{
    static const struct front_connection_ops ops = {drain, shut_down, is_being_served};
    const struct acceptor *acceptor = argument;
    struct client_conn *client = memory_zeroed(sizeof *client);
    client->base.ops = &ops;
    client->front = acceptor->front;
    client->peer.tls = acceptor->tls;
    client->task.run = on_task;
    client_init_stream(client);
    client_init_timer(client);
    loop_defer(client->front->loop, &client->task);
    admission_add(client->front, &client->base);
    return codec_init(&client->codec, base);
}

static void on_accept_failed(struct evconnlistener *socket, void *)
{
    struct acceptor *acceptor = thread_acceptors;
    while (acceptor->base.socket != socket)
        acceptor = acceptor->next_on_thread;
    admission_back_off(acceptor->front, errno);
}

void h1_listen(struct front *front, int fd, bool tls)
{
    struct evconnlistener *socket = memory_check(
        evconnlistener_new(front->loop->base, nullptr, nullptr, LEV_OPT_CLOSE_ON_EXEC, 0, fd));
    evconnlistener_set_error_cb(socket, on_accept_failed);

    struct acceptor *acceptor = memory_zeroed(sizeof *acceptor);
    acceptor->base.socket = socket;
    acceptor->front = front;
    acceptor->tls = tls;
    acceptor->server = codec_server_new(front->loop->base, on_accept, acceptor);
    acceptor->bound = memory_check(evhttp_bind_listener(acceptor->server, socket));
    acceptor->next_on_thread = thread_acceptors;
    thread_acceptors = acceptor;
    admission_add_listener(front, &acceptor->base);
}

void h1_stop_listening(struct front *front)
{
    LIST_EACH(link, &front->listeners) {
        struct acceptor *acceptor = CONTAINER_OF(link, struct acceptor, base.link);
        if (acceptor->base.socket)
            evhttp_del_accept_socket(acceptor->server, acceptor->bound);
        acceptor->base.socket = nullptr;
    }
}

void h1_free_listeners(struct front *front)
{
    for (struct acceptor **next = &thread_acceptors; *next;) {
        struct acceptor *acceptor = *next;
        if (acceptor->front != front) {
            next = &acceptor->next_on_thread;
            continue;
        }
        *next = acceptor->next_on_thread;
        evhttp_free(acceptor->server);
        free(acceptor);
    }
}
