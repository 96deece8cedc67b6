/* Moves the pieces of large responses to and from the store. A lane serves its transfers in order,
 * and keeps so few pieces under way that other operations are not held up behind them. */
#pragma once

#include "engine/seal.h"

enum transfer_result {
    TRANSFER_DONE,
    TRANSFER_FAILED,  /* the store did; starting it again goes on from the first piece that did */
    TRANSFER_MISSING, /* a piece to be read is gone */
    TRANSFER_ALTERED  /* or something else is in its place */
};

/* The caller owns it, and zeroes what it does not set. */
struct transfer {
    enum store_verb verb; /* INSERT, GET or DELETE */
    struct pieces pieces;
    struct sealer *source; /* for INSERT */
    int64_t expires_ms;    /* for INSERT, by clock_ms() */
    char *destination;     /* for GET */
    /* Never comes inline. It may free the transfer, and the lane if that has no other. */
    void (*on_done)(struct transfer *transfer);

    enum transfer_result result;
    struct error failure; /* for FAILED */

    /* The lane's own. */
    struct lane *lane;
    struct list link;
    size_t next, under_way;
    size_t reached; /* no piece from here on was ever submitted */
};

enum {
    LANE_WIDEST_WINDOW = 4
};

struct lane {
    struct store_session *session;
    struct list queue; /* transfers with pieces yet to be submitted */
    size_t window, under_way;
    struct lane_slot {
        struct lane *lane;         /* null while the slot is free */
        struct transfer *transfer; /* null once that is cancelled */
        size_t number;
        int64_t submitted_ms;
        struct store_op op;
        struct buffer value;
    } slots[LANE_WIDEST_WINDOW];
};

void lane_init(struct lane *lane, struct store_session *session);

/* After its session has ended and its transfers are cancelled. */
void lane_free(struct lane *lane);

void transfer_start(struct transfer *transfer, struct lane *lane);

/* `on_done` will not come. Does nothing to a transfer that is not running. */
void transfer_cancel(struct transfer *transfer);

/* Removes the pieces, if there are any, and tells nobody. What the store keeps will expire. */
void lane_discard(struct lane *lane, const struct pieces *pieces);

/* Cancels a write, and discards what it wrote. */
void transfer_discard(struct transfer *write);
