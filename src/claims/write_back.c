#include "claims/write_back.h"

#include "base/clock.h"
#include "base/metrics.h"
#include "engine/write_back.h"

#include <sys/param.h>

static void on_reply(struct store_op *op, const struct store_reply *reply);

static void submit(struct write_back_slot *slot, struct slice expected)
{
    struct history_item *item = &slot->item;
    record_forbid_asking(&item->id, &item->record);
    slot->expected.size = 0;
    buffer_add(&slot->expected, expected);
    slot->state = SLOT_BUSY;
    slot->op = (struct store_op){.verb = item->is_release ? STORE_DELETE : STORE_SWAP,
                                 .id = item->id,
                                 .expected = buffer_slice(&slot->expected),
                                 .value = buffer_slice(&item->record),
                                 .ttl_ms = MAX(item->expires_ms - clock_ms(), 1),
                                 .or_absent = true,
                                 .on_done = on_reply};
    store_submit(slot->walk->session, &slot->op);
}

static void take_next(struct write_back_slot *slot)
{
    slot->state = SLOT_FREE;
    slot->has_failed = false;
    if (history_next(store_history(slot->walk->session), &slot->item))
        submit(slot, NO_VALUE);
}

static void on_buried(struct store_op *op, const struct store_reply *reply)
{
    struct write_back_slot *slot = CONTAINER_OF(op, struct write_back_slot, op);
    if (slot->walk->is_stopping || reply->failure)
        slot->state = SLOT_FAILED;
    else
        take_next(slot);
}

static void on_tombstone_read(struct store_op *op, const struct store_reply *reply)
{
    struct write_back_slot *slot = CONTAINER_OF(op, struct write_back_slot, op);
    struct record standing;
    if (slot->walk->is_stopping || reply->result != STORE_FOUND ||
        !record_decode_summary(&standing, &slot->item.id, buffer_slice(&slot->standing)) ||
        !tombstone_covers(reply->current.value, &standing)) {
        on_buried(op, reply);
        return;
    }
    *op = (struct store_op){.verb = STORE_DELETE,
                            .id = standing.id,
                            .expected = standing.exact_prefix,
                            .on_done = on_buried};
    store_submit(slot->walk->session, op);
}

/* Removes the record that now stands in the store, if an operator had released it. False if `value`
 * is no record. */
static bool bury_if_released(struct write_back_slot *slot, struct slice value)
{
    struct record standing;
    if (!record_decode_summary(&standing, &slot->item.id, value))
        return false;
    slot->standing.size = 0;
    buffer_add(&slot->standing, slice_first(value, MIN(value.size, STORE_SCAN_VALUE_SIZE)));
    slot->op = (struct store_op){
        .verb = STORE_GET, .id = tombstone_id(&standing), .on_done = on_tombstone_read};
    store_submit(slot->walk->session, &slot->op);
    return true;
}

/* False if that is the end of this item. */
static bool replace_found(struct write_back_slot *slot, struct slice value)
{
    const struct history_item *item = &slot->item;
    struct record own, found;
    if (!record_decode_summary(&own, &item->id, buffer_slice(&item->record)) ||
        !record_decode_summary(&found, &item->id, value))
        return false;
    enum write_back decision = write_back_decide(&own, item->is_release, &found);
    if (decision == WRITE_BACK_APPLIES) {
        submit(slot, found.exact_prefix);
        return true;
    }
    if (decision == WRITE_BACK_YIELDS)
        history_mark(store_history(slot->walk->session), &item->id);
    return (decision == WRITE_BACK_YIELDS || slot->has_failed) && bury_if_released(slot, value);
}

static bool follow_up(struct write_back_slot *slot, const struct store_reply *reply)
{
    if (reply->result == STORE_FOUND)
        return replace_found(slot, reply->current.value);
    return reply->result == STORE_APPLIED && !slot->item.is_release &&
           bury_if_released(slot, buffer_slice(&slot->item.record));
}

static void on_reply(struct store_op *op, const struct store_reply *reply)
{
    struct write_back_slot *slot = CONTAINER_OF(op, struct write_back_slot, op);
    if (slot->walk->is_stopping || reply->failure) {
        slot->state = SLOT_FAILED;
        return;
    }
    if (reply->result == STORE_APPLIED) {
        slot->walk->restored++;
        metric_add(METRIC_WRITTEN_BACK, 1);
    }
    /* A request may have released the key while this was on its way. */
    if (history_refresh(store_history(slot->walk->session), &slot->item))
        submit(slot, NO_VALUE);
    else if (!follow_up(slot, reply))
        take_next(slot);
}

bool write_back_continue(struct write_back_walk *walk)
{
    bool is_over = true;
    for (struct write_back_slot *slot = walk->slots; slot < walk->slots + WRITE_BACK_WINDOW;
         slot++) {
        slot->walk = walk;
        slot->has_failed |= slot->state == SLOT_FAILED;
        if (slot->state == SLOT_FAILED)
            submit(slot, NO_VALUE);
        else if (slot->state == SLOT_FREE)
            take_next(slot);
        is_over &= slot->state == SLOT_FREE;
    }
    if (is_over)
        write_back_free(walk);
    return is_over;
}

void write_back_free(struct write_back_walk *walk)
{
    for (size_t i = 0; i < WRITE_BACK_WINDOW; i++) {
        buffer_free(&walk->slots[i].item.record);
        buffer_free(&walk->slots[i].expected);
        buffer_free(&walk->slots[i].standing);
    }
}
