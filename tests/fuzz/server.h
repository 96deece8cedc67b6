/* A front on a socket of its own, for the targets that play its client. */
#pragma once

#include "fuzz.h"

#include "base/budget.h"
#include "front/front.h"
#include "net/address.h"

#include <sys/socket.h>
#include <unistd.h>

enum {
    PIECES = 12,
    TURN_LIMIT = 10000
};

static struct {
    struct loop *loop;
    struct front_group group;
    struct address address;
} server = {.group.fronts = 1};

static void start_server(const struct front_events *events)
{
    static const struct front_settings settings = {.max_connections = 10,
                                                   .max_header_size = 2048,
                                                   .header_timeout_ms = INT32_MAX,
                                                   .idle_timeout_ms = INT32_MAX,
                                                   .http2 = true};
    struct error error;
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    server.address =
        (struct address){.any.sa_family = AF_UNIX, .size = sizeof server.address.local};
    /* Given only the family, the kernel picks a name that is in no file system. */
    REQUIRE(bind(fd, &server.address.any, sizeof(sa_family_t)) == 0 && listen(fd, 1) == 0);
    REQUIRE(getsockname(fd, &server.address.any, &server.address.size) == 0);
    server.loop = loop_new(&error);
    REQUIRE(server.loop);
    front_listen(front_new(server.loop, &server.group, &settings, events, nullptr), fd, false);
}

/* Lets the server work, and drops what it has answered. */
static void take_turn(int fd)
{
    char answers[4096];
    event_base_loop(server.loop->base, EVLOOP_NONBLOCK);
    while (recv(fd, answers, sizeof answers, MSG_DONTWAIT) > 0)
        continue;
}

/* Sends `input` in pieces of `step` bytes, closes, and waits for the server to let go. */
static void converse(const struct front_events *events, struct slice input, size_t step)
{
    if (!server.loop)
        start_server(events);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    REQUIRE(connect(fd, &server.address.any, server.address.size) == 0);
    take_turn(fd);
    REQUIRE(server.group.connections == 1);
    while (input.size) {
        struct slice piece = slice_first(input, step);
        send(fd, piece.data, piece.size, MSG_NOSIGNAL); /* fails once the server has closed */
        input = slice_after(input, piece.size);
        take_turn(fd);
    }
    shutdown(fd, SHUT_WR);
    for (int turns = 0; server.group.connections && turns < TURN_LIMIT; turns++)
        take_turn(fd);
    REQUIRE(!server.group.connections && server.group.slots == 1 && !budget_used());
    close(fd);
}

/* What may be written into an HTTP/1.1 request without changing where it ends. */
static void require_sound_line(const struct header *line)
{
    REQUIRE(http_is_token(line->name) && http_is_field_value(line->value));
    REQUIRE(!slice_equal_nocase(line->name, SLICE("Content-Length")));
    REQUIRE(!slice_equal_nocase(line->name, SLICE("Transfer-Encoding")));
}
