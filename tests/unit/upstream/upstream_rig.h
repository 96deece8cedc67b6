/* A pool, a server that the test plays by hand, and an owner that notes a stream's events. They
 * share one thread, so the loop turns only while a function here waits. */
#pragma once

#include "base/loop.h"
#include "unit.h"
#include "upstream/upstream.h"

enum stream_event {
    EVENT_NONE,
    EVENT_INTERIM,
    EVENT_HEAD,
    EVENT_DATA,
    EVENT_DRAINED,
    EVENT_SILENCE,
    EVENT_END,
    EVENT_FAILURE,
    EVENT_UPGRADE,
    EVENT_COUNT
};

struct fake_owner {
    enum stream_event abort_in;
    struct stream *stream; /* null once let go of; an event then fails the test */
    unsigned seen[EVENT_COUNT];
    int status;
    bool has_body;
    size_t body_size;
    char body[64], trailers[64], detail[128];
    enum stream_error error;
};

struct rig {
    struct loop *loop;
    struct endpoint endpoints[8];
    struct upstream_settings settings;
    struct pool *pool; /* made by the first rig_open() */
};

extern struct rig rig;

void rig_setup(void);
void rig_teardown(void);

/* Each adds an address to the settings. */
void rig_add_server(void);
void rig_add_stuck_server(void); /* neither accepts nor refuses */
void rig_add_closed_port(void);

/* `method` and a path of "/", to example.com. */
struct upstream_request rig_request(const char *method);
void rig_open(struct fake_owner *owner, const struct upstream_request *request);

void rig_turn(void);
void rig_run_for(int64_t ms);
void rig_await(const struct fake_owner *owner, enum stream_event event);

/* The server's side, at the latest rig_add_server(). */
int server_accept(void);
bool server_has_caller(void);
size_t server_read(int fd, char *space, size_t size); /* 0 at a close or reset */
void server_expect(int fd, const char *expected);
void server_skip_head(int fd);
void server_expect_close(int fd);
void server_send(int fd, const char *text);
