#include "claims/transfer.h"

#include "base/clock.h"

#include <sys/param.h>

enum {
    SLOW_PART_OF_TIMEOUT = 8 /* a piece that takes longer shows a narrow link */
};

static void on_reply(struct store_op *op, const struct store_reply *reply);

static void submit_next(struct lane *lane, struct lane_slot *slot)
{
    struct transfer *transfer = CONTAINER_OF(lane->queue.next, struct transfer, link);
    *slot = (struct lane_slot){
        .lane = lane, .transfer = transfer, .number = transfer->next++, .submitted_ms = clock_ms()};
    transfer->reached = MAX(transfer->reached, transfer->next);
    if (transfer->next == pieces_count(&transfer->pieces))
        list_remove(&transfer->link);
    if (transfer->verb == STORE_INSERT)
        sealer_add_piece(transfer->source, slot->number, &slot->value);
    slot->op = (struct store_op){.verb = transfer->verb,
                                 .skips_lifetime = true,
                                 .id = piece_id(&transfer->pieces, slot->number),
                                 .expected = PIECE_MARK,
                                 .value = buffer_slice(&slot->value),
                                 .ttl_ms = MAX(transfer->expires_ms - slot->submitted_ms, 1),
                                 .on_done = on_reply};
    transfer->under_way++;
    lane->under_way++;
    store_submit(lane->session, &slot->op);
}

static void fill_window(struct lane *lane)
{
    for (struct lane_slot *slot = lane->slots;
         lane->under_way < lane->window && !list_empty(&lane->queue); slot++)
        if (!slot->lane)
            submit_next(lane, slot);
}

static enum transfer_result take_reply(const struct lane_slot *slot,
                                       const struct store_reply *reply)
{
    struct transfer *transfer = slot->transfer;
    if (reply->failure || store_session_is_ending(slot->lane->session)) {
        error_set(&transfer->failure, "%s", reply->failure ? reply->failure : STORE_STOPPING);
        return TRANSFER_FAILED;
    }
    /* An insert that finds its piece was tried before. */
    if (transfer->verb != STORE_GET)
        return TRANSFER_DONE;
    if (reply->result == STORE_ABSENT)
        return TRANSFER_MISSING;
    return piece_place(&transfer->pieces, slot->number, reply->current.value, transfer->destination)
               ? TRANSFER_DONE
               : TRANSFER_ALTERED;
}

/* True if that was the transfer's last reply. */
static bool advance(const struct lane_slot *slot, const struct store_reply *reply)
{
    struct transfer *transfer = slot->transfer;
    enum transfer_result result = take_reply(slot, reply);
    if (result != TRANSFER_DONE) {
        transfer->result = result;
        transfer->next = MIN(transfer->next, slot->number);
        list_remove(&transfer->link);
    }
    return --transfer->under_way == 0 && !list_linked(&transfer->link);
}

static void on_reply(struct store_op *op, const struct store_reply *reply)
{
    struct lane_slot *slot = CONTAINER_OF(op, struct lane_slot, op);
    struct lane *lane = slot->lane;
    struct transfer *ended = slot->transfer && advance(slot, reply) ? slot->transfer : nullptr;

    bool was_slow =
        clock_ms() - slot->submitted_ms > store_timeout_ms(lane->session) / SLOW_PART_OF_TIMEOUT;
    lane->window = was_slow || reply->failure ? 1 : MIN(lane->window + 1, LANE_WIDEST_WINDOW);
    lane->under_way--;
    buffer_free(&slot->value);
    *slot = (struct lane_slot){};

    if (!store_session_is_ending(lane->session))
        fill_window(lane);
    if (ended)
        ended->on_done(ended);
}

void lane_init(struct lane *lane, struct store_session *session)
{
    *lane = (struct lane){.session = session, .window = 1};
    list_init(&lane->queue);
}

static void free_transfer(struct transfer *transfer)
{
    free(transfer);
}

void lane_free(struct lane *lane)
{
    for (struct list *link; (link = list_shift(&lane->queue));)
        free_transfer(CONTAINER_OF(link, struct transfer, link));
}

void transfer_start(struct transfer *transfer, struct lane *lane)
{
    transfer->lane = lane;
    transfer->result = TRANSFER_DONE;
    list_append(&lane->queue, &transfer->link);
    fill_window(lane);
}

void transfer_cancel(struct transfer *transfer)
{
    list_remove(&transfer->link);
    for (size_t i = 0; transfer->under_way; i++) {
        struct lane_slot *slot = &transfer->lane->slots[i];
        if (slot->transfer == transfer) {
            slot->transfer = nullptr;
            transfer->under_way--;
        }
    }
}

void lane_discard(struct lane *lane, const struct pieces *pieces)
{
    if (!pieces->size)
        return;
    struct transfer *removal = memory_alloc(sizeof *removal);
    *removal = (struct transfer){
        .verb = STORE_DELETE, .pieces = *pieces, .on_done = free_transfer, .lane = lane};
    /* First, since a full store needs the room for those that wait. */
    list_prepend(&lane->queue, &removal->link);
    fill_window(lane);
}

void transfer_discard(struct transfer *write)
{
    struct pieces written = write->pieces;
    written.size = write->reached * PIECE_SIZE;
    transfer_cancel(write);
    lane_discard(write->lane, &written);
}
