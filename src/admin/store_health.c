/* Only a write shows that a store can write. The check makes the two that a request needs, of empty
 * values that expire at once. */
#include "admin/store_health.h"

#include "base/random.h"
#include "store/health.h"

static void probe(struct admin_call *call, enum store_verb verb,
                  void (*on_stored)(struct admin_call *call, const struct store_reply *reply))
{
    call->op = (struct store_op){.verb = verb,
                                 .expected = SLICE(""),
                                 .value = SLICE(""),
                                 .ttl_ms = 1,
                                 .or_absent = verb == STORE_SWAP,
                                 .waits_for_recovery = verb == STORE_INSERT};
    random_fill(call->op.id.bytes, STORE_ID_SIZE); /* in time, this asks every shard */
    admin_call_store(call, on_stored);
}

static void refuse(struct admin_call *call, const struct store_reply *reply)
{
    admin_call_say(call, 503, "the %sstore is unavailable: %s",
                   call->session == call->daemon->session ? "" : "previous ", reply->failure);
}

/* A full store still records the requests that it has admitted. It is as full for every instance,
 * and must not stop the deploy that gives it more room. */
static void on_claimed(struct admin_call *call, const struct store_reply *reply)
{
    struct store_session *previous = call->daemon->previous_session;
    if (reply->failure && !strstr(reply->failure, STORE_IS_FULL)) {
        refuse(call, reply);
    } else if (reply->failure) {
        admin_call_say(call, 200, "the store refuses new keys: %s", reply->failure);
    } else if (previous && call->session != previous) {
        call->session = previous;
        store_health_serve(call);
    } else {
        admin_call_say(call, 200, "ok");
    }
}

static void on_recorded(struct admin_call *call, const struct store_reply *reply)
{
    if (reply->failure)
        refuse(call, reply);
    else
        probe(call, STORE_INSERT, on_claimed);
}

void store_health_serve(struct admin_call *call)
{
    probe(call, STORE_SWAP, on_recorded);
}
