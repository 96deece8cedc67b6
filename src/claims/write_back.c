#include "claims/write_back.h"

#include "base/clock.h"
#include "base/metrics.h"
#include "engine/write_back.h"

#include <sys/param.h>

static void on_written(struct write_back_slot *slot, const struct store_reply *reply);

static void on_reply(struct store_op *op, const struct store_reply *reply)
{
    struct write_back_slot *slot = CONTAINER_OF(op, struct write_back_slot, op);
    if (reply->failure || store_session_is_ending(slot->walk->session))
        slot->state = SLOT_FAILED;
    else
        slot->on_success(slot, reply);
}

static void submit(struct write_back_slot *slot, struct store_op op,
                   write_back_callback *on_success)
{
    slot->state = SLOT_BUSY;
    slot->on_success = on_success;
    slot->op = op;
    slot->op.expected = buffer_slice(&slot->expected);
    slot->op.on_done = on_reply;
    store_submit(slot->walk->session, &slot->op);
}

static void expect(struct write_back_slot *slot, struct slice prefix)
{
    slot->expected.size = 0;
    buffer_add(&slot->expected, prefix);
}

static void write_over(struct write_back_slot *slot, struct slice prefix)
{
    const struct history_item *item = &slot->item;
    expect(slot, prefix);
    submit(slot,
           (struct store_op){.verb = item->is_release ? STORE_DELETE : STORE_SWAP,
                             .id = item->id,
                             .value = buffer_slice(&item->record),
                             .ttl_ms = MAX(item->expires_ms - clock_ms(), 1),
                             .or_absent = true},
           on_written);
}

static void start_item(struct write_back_slot *slot)
{
    record_forbid_asking(&slot->item.id, &slot->item.record);
    write_over(slot, NO_VALUE);
}

static void take_next(struct write_back_slot *slot)
{
    slot->state = SLOT_FREE;
    slot->has_failed = false;
    if (history_next(store_history(slot->walk->session), &slot->item))
        start_item(slot);
}

static void on_removed(struct write_back_slot *slot, const struct store_reply *)
{
    take_next(slot);
}

static void on_tombstone_read(struct write_back_slot *slot, const struct store_reply *reply)
{
    if (reply->result != STORE_FOUND ||
        !tombstone_covers(reply->current.value, slot->standing.rank)) {
        take_next(slot);
        return;
    }
    lane_discard(&slot->walk->lane, &slot->standing.pieces);
    submit(slot, (struct store_op){.verb = STORE_DELETE, .id = slot->item.id}, on_removed);
}

/* Removes the record that now stands in the store, if an operator had released it. */
static void remove_if_released(struct write_back_slot *slot, const struct record *standing)
{
    slot->standing.rank = record_rank(standing);
    slot->standing.pieces = pieces_of(standing);
    expect(slot, standing->exact_prefix);
    submit(slot, (struct store_op){.verb = STORE_GET, .id = tombstone_id(standing)},
           on_tombstone_read);
}

static void meet(struct write_back_slot *slot, const struct record *own, const struct record *found)
{
    struct pieces unused = write_back_unused_pieces(own, slot->item.is_release, found);
    lane_discard(&slot->walk->lane, &unused);

    enum write_back decision = write_back_decide(own, slot->item.is_release, found);
    if (decision == WRITE_BACK_YIELDS)
        history_mark(store_history(slot->walk->session), &own->id);
    if (decision == WRITE_BACK_APPLIES)
        write_over(slot, found->exact_prefix);
    else if (decision == WRITE_BACK_YIELDS || slot->has_failed)
        remove_if_released(slot, found);
    else
        take_next(slot);
}

static void on_written(struct write_back_slot *slot, const struct store_reply *reply)
{
    struct history_item *item = &slot->item;
    if (reply->result == STORE_APPLIED) {
        slot->walk->restored++;
        metric_add(METRIC_WRITTEN_BACK, 1);
    }
    /* A request may have released the key while this was on its way. */
    if (history_refresh(store_history(slot->walk->session), item)) {
        start_item(slot);
        return;
    }
    struct record own, found;
    /* The history has tombstones too. */
    bool is_record = record_decode_summary(&own, &item->id, buffer_slice(&item->record));
    if (is_record && reply->result == STORE_APPLIED && !item->is_release)
        remove_if_released(slot, &own);
    else if (is_record && reply->result == STORE_FOUND &&
             record_decode_summary(&found, &item->id, reply->current.value))
        meet(slot, &own, &found);
    else
        take_next(slot);
}

static void free_buffers(struct write_back_walk *walk)
{
    for (size_t i = 0; i < WRITE_BACK_WINDOW; i++) {
        buffer_free(&walk->slots[i].item.record);
        buffer_free(&walk->slots[i].expected);
    }
}

void write_back_init(struct write_back_walk *walk, struct store_session *session)
{
    *walk = (struct write_back_walk){.session = session};
    lane_init(&walk->lane, session);
    for (size_t i = 0; i < WRITE_BACK_WINDOW; i++)
        walk->slots[i].walk = walk;
}

bool write_back_continue(struct write_back_walk *walk)
{
    bool is_over = true;
    for (struct write_back_slot *slot = walk->slots; slot < walk->slots + WRITE_BACK_WINDOW;
         slot++) {
        slot->has_failed |= slot->state == SLOT_FAILED;
        if (slot->state == SLOT_FAILED)
            start_item(slot);
        else if (slot->state == SLOT_FREE)
            take_next(slot);
        is_over &= slot->state == SLOT_FREE;
    }
    if (is_over)
        free_buffers(walk);
    return is_over;
}

void write_back_free(struct write_back_walk *walk)
{
    free_buffers(walk);
    lane_free(&walk->lane);
}
