/* Pins what the codec assumes about evhttp beyond its documentation. */
#include "front/h1/codec.h"
#include "unit.h"

#include <arpa/inet.h>
#include <event2/bufferevent.h>
#include <unistd.h>

static struct bufferevent *on_accept(struct event_base *base, void *codec)
{
    return codec_init(codec, base);
}

static int connect_to(struct evhttp_bound_socket *bound)
{
    struct sockaddr_in address;
    socklen_t size = sizeof address;
    getsockname(evhttp_bound_socket_get_fd(bound), (struct sockaddr *)&address, &size);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert_int_eq(connect(fd, (struct sockaddr *)&address, size), 0);
    return fd;
}

static void assert_round_trip(struct codec *codec, struct response_framing framing,
                              const char *expected)
{
    struct arena arena = {};
    struct buffer out = {};
    struct response response = {.status = 200};
    codec_parse(codec, SLICE("POST / HTTP/1.1\r\nVia: a\r\nDate:\t today \r\n\r\n"),
                &response.headers, &arena);
    codec_format(codec, &response, &framing, &out);
    codec_finish(codec);
    assert_slice(buffer_slice(&out), expected);
    buffer_free(&out);
    arena_free(&arena);
}

START_TEST(evhttp_gives_up_the_socket_and_never_ends_a_connection_itself)
{
    struct codec codec = {};
    struct peer peer = {};
    struct event_base *base = event_base_new();
    struct evhttp *server = codec_server_new(base, on_accept, &codec);
    int client = connect_to(evhttp_bind_socket_with_handle(server, "127.0.0.1", 0));
    event_base_loop(base, EVLOOP_ONCE);

    int fd = codec_take_socket(&codec, &peer);
    ck_assert_int_ge(fd, 0);
    ck_assert_ptr_eq(evhttp_connection_get_bufferevent(codec.connection), codec.bufferevent);
    ck_assert_str_eq(peer.address, "127.0.0.1");

    assert_round_trip(&codec, (struct response_framing){5, false, "close"},
                      "HTTP/1.1 200 OK\r\nContent-Length: 5\r\nDate: today\r\n"
                      "Connection: close\r\nVia: a\r\n\r\n");
    assert_round_trip(&codec, (struct response_framing){LENGTH_UNKNOWN, true, nullptr},
                      "HTTP/1.0 200 OK\r\nDate: today\r\nVia: a\r\n\r\n");
    assert_round_trip(&codec, (struct response_framing){LENGTH_UNKNOWN, false, nullptr},
                      "HTTP/1.1 200 OK\r\nDate: today\r\nTransfer-Encoding: chunked\r\n"
                      "Via: a\r\n\r\n");

    char byte;
    ck_assert_int_eq(recv(client, &byte, 1, MSG_DONTWAIT), -1);
    codec_free(&codec);
    event_base_loop(base, EVLOOP_NONBLOCK);
    ck_assert_int_eq(close(fd), 0);
    close(client);
    evhttp_free(server);
    event_base_free(base);
}
END_TEST

Suite *unit_suite(void)
{
    return UNIT_SUITE("codec", evhttp_gives_up_the_socket_and_never_ends_a_connection_itself);
}
