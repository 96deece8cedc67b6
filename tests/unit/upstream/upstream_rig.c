#include "upstream/upstream_rig.h"

#include "base/clock.h"
#include "net/conn.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 30 * 1000
};

struct rig rig;
static int server;

void rig_setup(void)
{
    struct error error;
    rig = (struct rig){.loop = loop_new(&error),
                       .settings = {.name = "",
                                    .endpoints = {.items = rig.endpoints},
                                    .connect_timeout_ms = PATIENCE_MS,
                                    .idle_timeout_ms = PATIENCE_MS}};
}

void rig_teardown(void)
{
    if (rig.pool)
        pool_free(rig.pool);
    loop_free(rig.loop);
}

static int add_port(struct address *address)
{
    struct endpoint *endpoint = &rig.endpoints[rig.settings.endpoints.count++];
    *endpoint = (struct endpoint){.name = "127.0.0.1"};
    ck_assert(address_from_endpoint(address, endpoint));
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert_int_eq(bind(fd, &address->any, address->size), 0);
    ck_assert_int_eq(getsockname(fd, &address->any, &address->size), 0);
    endpoint->port = ntohs(address->v4.sin_port);
    return fd;
}

void rig_add_server(void)
{
    server = add_port(&(struct address){});
    ck_assert_int_eq(listen(server, 8), 0);
}

void rig_add_stuck_server(void)
{
    struct address address;
    ck_assert_int_eq(listen(add_port(&address), 0), 0);
    ck_assert_int_eq(connect(socket(AF_INET, SOCK_STREAM, 0), &address.any, address.size), 0);
}

void rig_add_closed_port(void)
{
    add_port(&(struct address){});
}

static void note(struct fake_owner *owner, enum stream_event event)
{
    ck_assert_msg(owner->stream, "event %d came to an owner that holds no stream", event);
    owner->seen[event]++;
    if (event == owner->abort_in)
        stream_abort(owner->stream);
    if (event == owner->abort_in || event >= EVENT_END)
        owner->stream = nullptr;
}

static void on_data(void *argument, struct slice piece)
{
    struct fake_owner *owner = argument;
    if (owner->body_size + piece.size < sizeof owner->body)
        memcpy(owner->body + owner->body_size, piece.data, piece.size);
    owner->body_size += piece.size;
    note(owner, EVENT_DATA);
}

static void on_end(void *argument, const struct headers *trailers)
{
    struct fake_owner *owner = argument;
    if (trailers->count)
        snprintf(owner->trailers, sizeof owner->trailers, "%.*s=%.*s",
                 SLICE_ARGS(trailers->lines[0].name), SLICE_ARGS(trailers->lines[0].value));
    note(owner, EVENT_END);
}

static void on_drained(void *owner)
{
    note(owner, EVENT_DRAINED);
}

static void on_failure(void *argument, const struct stream_failure *failure)
{
    struct fake_owner *owner = argument;
    owner->error = failure->error;
    snprintf(owner->detail, sizeof owner->detail, "%s", failure->detail);
    note(owner, EVENT_FAILURE);
}

static void on_interim(void *argument, struct response *response)
{
    struct fake_owner *owner = argument;
    owner->status = response->status;
    note(owner, EVENT_INTERIM);
}

static void on_head(void *argument, struct response *response, bool has_body)
{
    struct fake_owner *owner = argument;
    owner->status = response->status;
    owner->has_body = has_body;
    note(owner, EVENT_HEAD);
}

static void on_silence(void *owner)
{
    note(owner, EVENT_SILENCE);
}

static void on_upgrade(void *argument, struct response *response, struct conn *conn)
{
    struct fake_owner *owner = argument;
    owner->status = response->status;
    conn_close(conn);
    note(owner, EVENT_UPGRADE);
}

struct upstream_request rig_request(const char *method)
{
    return (struct upstream_request){.method = slice_of(method),
                                     .target = SLICE("/"),
                                     .authority = SLICE("example.com"),
                                     .timeout_ms = PATIENCE_MS};
}

void rig_open(struct fake_owner *owner, const struct upstream_request *request)
{
    static const struct stream_events events = {.on_data = on_data,
                                                .on_end = on_end,
                                                .on_drained = on_drained,
                                                .on_failure = on_failure,
                                                .on_interim = on_interim,
                                                .on_head = on_head,
                                                .on_silence = on_silence,
                                                .on_upgrade = on_upgrade};
    if (!rig.pool) {
        pool_prepare(&rig.settings);
        rig.pool = pool_new(rig.loop, &rig.settings);
    }
    *owner = (struct fake_owner){};
    owner->stream = upstream_open(rig.pool, request, &events, owner);
}

void rig_turn(void)
{
    event_base_loop(rig.loop->base, EVLOOP_NONBLOCK);
}

static bool is_readable(int fd, int wait_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, wait_ms) > 0;
}

void rig_run_for(int64_t ms)
{
    for (int64_t end_ms = clock_ms() + ms; clock_ms() < end_ms; usleep(500))
        rig_turn();
}

void rig_await(const struct fake_owner *owner, enum stream_event event)
{
    for (int64_t end_ms = clock_ms() + PATIENCE_MS; rig_turn(), !owner->seen[event]; usleep(500))
        ck_assert_msg(owner->stream && clock_ms() < end_ms, "no event %d. %s", event,
                      owner->detail);
}

static void await_input(int fd)
{
    for (int64_t end_ms = clock_ms() + PATIENCE_MS; rig_turn(), !is_readable(fd, 1);)
        ck_assert_msg(clock_ms() < end_ms, "nothing came to the server");
}

int server_accept(void)
{
    await_input(server);
    return accept(server, nullptr, nullptr);
}

bool server_has_caller(void)
{
    rig_turn();
    return is_readable(server, 0);
}

size_t server_read(int fd, char *space, size_t size)
{
    await_input(fd);
    ssize_t count = read(fd, space, size);
    return count > 0 ? (size_t)count : 0;
}

void server_expect(int fd, const char *expected)
{
    char text[512] = "";
    for (size_t size = 0, count = 1; count && size < strlen(expected); size += count)
        count = server_read(fd, text + size, strlen(expected) - size);
    ck_assert_str_eq(text, expected);
}

void server_skip_head(int fd)
{
    char text[512] = "";
    for (size_t size = 0; !strstr(text, "\r\n\r\n"); size++)
        ck_assert_uint_eq(server_read(fd, text + size, 1), 1);
}

void server_expect_close(int fd)
{
    for (char rest[512]; server_read(fd, rest, sizeof rest);)
        continue;
    close(fd);
}

void server_send(int fd, const char *text)
{
    ck_assert_int_eq(write(fd, text, strlen(text)), (ssize_t)strlen(text));
}
