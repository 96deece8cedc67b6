#include "proxy/fake_store.h"

#include "base/arena.h"
#include "base/clock.h"
#include "proxy/fake_log.h"
#include "proxy/fake_loop.h"

struct store_session {
    bool is_closing;
};

struct slot {
    struct store_id id;
    struct slice value;
    int64_t expires_ms;
};

static struct list waiting = {&waiting, &waiting}, delayed = {&delayed, &delayed};
static struct slot slots[256];
static size_t slot_count, submitted[STORE_SCAN + 1];
static size_t largest_value = SIZE_MAX;
static struct arena memory;

static struct slot *slot_for(const struct store_id *id)
{
    for (size_t i = 0; i < slot_count; i++)
        if (memcmp(&slots[i].id, id, sizeof *id) == 0)
            return &slots[i];
    REQUIRE(slot_count < COUNT_OF(slots), "too many keys");
    slots[slot_count] = (struct slot){.id = *id};
    return &slots[slot_count++];
}

static bool is_live(const struct slot *slot)
{
    return clock_ms() < slot->expires_ms;
}

static struct store_reply apply(const struct store_op *op)
{
    struct slot *slot = slot_for(&op->id);
    bool may_write = is_live(slot)
                         ? (op->verb == STORE_SWAP || op->verb == STORE_DELETE) &&
                               slice_starts_with(slot->value, op->expected)
                         : op->verb == STORE_INSERT || (op->verb == STORE_SWAP && op->or_absent);
    if (may_write) {
        slot->value = arena_copy(&memory, op->value);
        slot->expires_ms = op->verb == STORE_DELETE ? 0 : clock_ms() + op->ttl_ms;
        return (struct store_reply){.result = STORE_APPLIED};
    }
    if (!is_live(slot))
        return (struct store_reply){.result = STORE_ABSENT};
    int64_t remaining_ms =
        op->verb == STORE_GET ? slot->expires_ms - clock_ms() : STORE_LIFETIME_UNTOLD;
    return (struct store_reply){.result = STORE_FOUND,
                                .current = {op->id, slot->value, remaining_ms}};
}

static void delay(const struct store_op *op)
{
    struct store_op *copy = arena_alloc(&memory, sizeof *copy);
    *copy = *op;
    copy->expected = arena_copy(&memory, op->expected);
    copy->value = arena_copy(&memory, op->value);
    list_append(&delayed, &copy->in_session);
}

static void complete(struct store_op *op, enum fate fate)
{
    struct store_reply reply = {.result = STORE_FAILED, .failure = "the test said so"};
    list_remove(&op->in_session);
    if (op->value.size > largest_value)
        fate = FATE_FAILED;
    if (fate == FATE_SERVED) {
        reply = apply(op);
    } else if (fate != FATE_FAILED && op->verb != STORE_GET) {
        reply.result = STORE_UNKNOWN;
        if (fate == FATE_DELAYED)
            delay(op);
        else
            apply(op);
    }
    /* A copy that goes, so that a sanitizer sees who keeps it. */
    struct arena loan = {};
    reply.current.value = arena_copy(&loan, reply.current.value);
    op->on_done(op, &reply);
    arena_free(&loan);
}

bool store_check(const struct store_settings *, struct error *)
{
    return true;
}

struct store_session *store_session_new(struct store *, struct loop *)
{
    return memory_zeroed(sizeof(struct store_session));
}

void store_session_free(struct store_session *session)
{
    session->is_closing = true;
    LIST_EACH(link, &waiting) {
        struct store_op *op = CONTAINER_OF(link, struct store_op, in_session);
        if (op->session == session)
            complete(op, FATE_DELAYED);
    }
    free(session);
}

bool store_session_is_ending(const struct store_session *session)
{
    return session->is_closing;
}

struct history *store_history(const struct store_session *)
{
    return nullptr;
}

int64_t store_timeout_ms(const struct store_session *)
{
    return FAKE_STORE_TIMEOUT_MS;
}

void store_submit(struct store_session *session, struct store_op *op)
{
    REQUIRE(!session->is_closing, "an operation was submitted to a session that is ending");
    REQUIRE(!list_linked(&op->in_session), "an operation was submitted while under way");
    REQUIRE(op->verb != STORE_SCAN, "the fake store cannot scan");
    op->session = session;
    submitted[op->verb]++;
    list_append(&waiting, &op->in_session);
}

size_t fake_store_waiting(void)
{
    size_t count = 0;
    LIST_EACH(link, &waiting)
        count++;
    return count;
}

static struct store_op *waiting_op(size_t index)
{
    REQUIRE(index < fake_store_waiting(), "no such operation waits");
    struct list *link = waiting.next;
    while (index--)
        link = link->next;
    return CONTAINER_OF(link, struct store_op, in_session);
}

const struct store_session *fake_store_session_of(size_t index)
{
    return waiting_op(index)->session;
}

void fake_store_complete(size_t index, enum fate fate)
{
    complete(waiting_op(index), fate);
    fake_loop_turn();
}

void fake_store_serve(void)
{
    while (!list_empty(&waiting))
        fake_store_complete(0, FATE_SERVED);
}

void fake_store_serve_for(int64_t duration_ms)
{
    for (fake_store_serve(); duration_ms > 0; duration_ms--) {
        fake_loop_advance(1);
        fake_store_serve();
    }
}

bool fake_store_land_delayed(void)
{
    struct list *link = list_shift(&delayed);
    return link && apply(CONTAINER_OF(link, struct store_op, in_session)).result == STORE_APPLIED;
}

size_t fake_store_submitted(enum store_verb verb)
{
    return submitted[verb];
}

size_t fake_store_record_count(void)
{
    size_t count = 0;
    for (size_t i = 0; i < slot_count; i++)
        count += is_live(&slots[i]);
    return count;
}

void fake_store_refuse_over(size_t size)
{
    largest_value = size;
}

void fake_store_damage(void)
{
    for (size_t i = 0; i < slot_count; i++)
        ((char *)slots[i].value.data)[slots[i].value.size - 1] ^= 1;
}

void fake_store_clear(void)
{
    list_init(&delayed);
    slot_count = 0;
    largest_value = SIZE_MAX;
    memset(submitted, 0, sizeof submitted);
    arena_free(&memory);
}
