/* The step that forwards a claimed request, and takes in its response. */
#pragma once

#include "engine/status_rules.h"
#include "http/stream.h"
#include "proxy/room.h"

struct exchange;

struct run {
    struct response response;
    struct judgement judgement; /* if the response turns out whole */

    struct buffer body; /* so far; empty once it is too large */
    struct budget_hold hold;
    struct room room;
    int64_t body_size;
    bool too_large; /* for `max_stored_response`, or for the room that there is */

    bool is_relayed; /* the client got the head before the response ended */
    char last_byte;  /* of a relayed body with a length; it waits for the record */

    enum run_end {
        RUN_ANSWERED,
        RUN_UNREACHABLE,
        RUN_NO_CONNECTION,
        RUN_BROKEN
    } end;
};

void run_begin(struct exchange *exchange);

/* The client has caught up, or left: lets the upstream go on, unless the body waits for room. */
void run_resume(struct exchange *exchange);

enum run_end run_end_of(enum stream_error error);
void run_finish(struct exchange *exchange, enum run_end end);
void run_give_up(struct exchange *exchange);
void run_free(struct run *run);
