/* One walk through the history, which gives the store each write that it lacks. */
#pragma once

#include "claims/history.h"
#include "claims/transfer.h"

/* No value starts so. Expecting it writes only where there is nothing, even in a full store. */
#define NO_VALUE SLICE("\xff")

enum {
    WRITE_BACK_WINDOW = 128
};

struct write_back_slot;
typedef void write_back_callback(struct write_back_slot *slot, const struct store_reply *reply);

struct write_back_walk {
    struct store_session *session;
    struct lane lane; /* removes pieces that the store should have lost; nothing waits for it */
    struct write_back_slot {
        struct write_back_walk *walk;
        struct history_item item;
        struct store_op op;
        write_back_callback *on_success; /* of `op` */
        struct buffer expected;
        struct {
            int64_t rank;
            struct pieces pieces;
        } standing;      /* the record whose tombstone is looked for */
        bool has_failed; /* so the item may be in the store without that look */
        enum {
            SLOT_FREE,
            SLOT_BUSY,
            SLOT_FAILED /* it waits for write_back_continue() */
        } state;
    } slots[WRITE_BACK_WINDOW];
    size_t restored; /* writes that the store lacked */
};

void write_back_init(struct write_back_walk *walk, struct store_session *session);

/* After history_rewind(), and again from time to time: tries again what failed. Returns true once
 * the walk is over. */
bool write_back_continue(struct write_back_walk *walk);

/* After its session has ended. */
void write_back_free(struct write_back_walk *walk);
