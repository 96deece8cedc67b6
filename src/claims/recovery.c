#include "claims/recovery.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/random.h"
#include "base/timer.h"
#include "claims/write_back.h"
#include "engine/roster.h"

enum {
    POLL_MS = 200,
    BUSY_POLL_MS = 25,
    FAILED_POLL_MS = 100,
    /* For daemons that no roster lists: enough to reconnect, poll, and say that they are busy. */
    UNLISTED_WAIT_MS = 700,
    /* A listed daemon that shows no sign of life for this long is taken for dead. */
    LISTED_WAIT_MS = 3000,
    BUSY_HEARTBEAT_MS = 500,
    HEARTBEAT_MS = 10 * 1000,
    MEMBER_LIFE_MS = 3 * HEARTBEAT_MS,
    ROSTER_LIFE_MS = 24 * 60 * 60 * 1000,
    /* Behind a proxy, a new server shows only at the next probe, and looks flushed until then. */
    FLUSH_CONFIRMATION_MS = 1500
};

enum phase {
    PHASE_STEADY,
    PHASE_WRITING,
    PHASE_WAITING,   /* for the other daemons */
    PHASE_RECHECKING /* releases, and writes that met another attempt, now that theirs are in */
};

struct recovery {
    struct store *store;
    struct history *history;
    struct store_session *session;
    struct timer timer;
    struct store_op op;
    struct buffer expected, value;

    enum phase phase;
    struct store_servers servers; /* as of the start of this recovery */
    int64_t started_ms, last_sign_ms;
    struct write_back_walk walk;

    struct roster roster; /* as last read */
    struct roster known;  /* also has the daemons that the store has forgotten */
    uint64_t daemon;
    int64_t announced_ms;
    uint64_t birth;     /* of the roster that it last saw in the store, or 0 */
    int64_t flushed_ms; /* when the roster vanished from a live server, or 0 */
};

static uint64_t random_word(void)
{
    uint64_t word;
    random_fill((uint8_t *)&word, sizeof word);
    return word;
}

static size_t first_recent(const struct store_servers *servers, size_t from)
{
    return servers->met - from > STORE_RECENT_SERVERS ? servers->met - STORE_RECENT_SERVERS : from;
}

/* The servers that the fleet has yet to recover, as their sum; 0 for none. A daemon with another
 * sum may have missed one of them, whatever else it has done. */
static uint64_t news(const struct recovery *recovery)
{
    const struct store_servers *servers = &recovery->servers;
    uint64_t sum = 0;
    for (size_t i = first_recent(servers, servers->recovered); i < servers->met; i++) {
        uint64_t id = servers->ids[i % STORE_RECENT_SERVERS];
        if (!roster_has_server(&recovery->roster, id))
            sum += id;
    }
    return sum;
}

static void begin_if_server_is_new(struct recovery *recovery)
{
    size_t met_before = recovery->servers.met;
    store_read_servers(recovery->store, &recovery->servers);
    if (recovery->servers.met == met_before)
        return;
    if (recovery->phase == PHASE_STEADY && met_before)
        log_info("the store has restarted or failed over; new keys wait until it has been given "
                 "what it lacks");
    if (recovery->phase == PHASE_STEADY)
        metric_add(METRIC_STORE_RECOVERING, 1);
    recovery->phase = PHASE_WRITING;
    recovery->started_ms = recovery->last_sign_ms = clock_ms();
    recovery->flushed_ms = 0;
    history_rewind(recovery->history, true);
}

static void learn_members(struct recovery *recovery)
{
    if (recovery->phase == PHASE_STEADY && recovery->roster.member_count)
        recovery->known.member_count = 0;
    for (size_t i = 0; i < recovery->roster.member_count; i++) {
        const struct roster_member *member = &recovery->roster.members[i];
        const struct roster_member *before = roster_find(&recovery->known, member->daemon);
        if (member->is_busy && (!before || before->wall_ms != member->wall_ms))
            recovery->last_sign_ms = clock_ms();
        roster_put(&recovery->known, member);
    }
}

static bool others_have_written(const struct recovery *recovery)
{
    uint64_t own_news = news(recovery);
    if (own_news && clock_ms() - recovery->started_ms < UNLISTED_WAIT_MS)
        return false;
    for (size_t i = 0; i < recovery->known.member_count; i++) {
        const struct roster_member *member = &recovery->known.members[i];
        if (member->daemon != recovery->daemon &&
            (member->is_busy || (own_news && member->news != own_news)))
            return clock_ms() - recovery->last_sign_ms >= LISTED_WAIT_MS;
    }
    return true;
}

static void finish(struct recovery *recovery)
{
    if (recovery->walk.restored)
        log_warn("the store had lost %zu of this daemon's writes, and has them again",
                 recovery->walk.restored);
    if (news(recovery) && recovery->known.member_count > 1)
        store_note_outage(recovery->store);
    recovery->walk.restored = 0;
    recovery->phase = PHASE_STEADY;
    metric_add(METRIC_STORE_RECOVERING, -1);
    store_note_recovered(recovery->store, recovery->servers.met);
}

static void advance(struct recovery *recovery)
{
    if (recovery->phase == PHASE_WRITING && write_back_continue(&recovery->walk))
        recovery->phase = PHASE_WAITING;
    if (recovery->phase == PHASE_WAITING && others_have_written(recovery)) {
        recovery->phase = PHASE_RECHECKING;
        history_rewind(recovery->history, false);
    }
    if (recovery->phase == PHASE_RECHECKING && write_back_continue(&recovery->walk))
        finish(recovery);
}

/* What an operator flushed must not return with a later restart. Another daemon may have made a new
 * roster before this one looks. */
static void watch_for_flush(struct recovery *recovery)
{
    if (recovery->birth && recovery->birth != recovery->roster.birth &&
        recovery->phase == PHASE_STEADY)
        recovery->flushed_ms = clock_ms();
    recovery->birth = recovery->roster.birth;
    if (recovery->flushed_ms && clock_ms() - recovery->flushed_ms >= FLUSH_CONFIRMATION_MS) {
        log_warn("the store was flushed while it ran; what it held is not written back");
        history_forget_before(recovery->history, recovery->flushed_ms);
        recovery->flushed_ms = 0;
    }
}

/* Brings the roster up to date with this daemon, and says whether that is worth a write. */
static bool update_roster(struct recovery *recovery)
{
    struct roster *roster = &recovery->roster;
    const struct store_servers *servers = &recovery->servers;
    struct roster_member self = {.daemon = recovery->daemon,
                                 .news = news(recovery),
                                 .is_busy = recovery->phase == PHASE_WRITING,
                                 .wall_ms = clock_wall_ms()};
    const struct roster_member *listed = roster_find(roster, self.daemon);
    bool is_due =
        !listed || listed->news != self.news || listed->is_busy != self.is_busy ||
        clock_ms() - recovery->announced_ms >= (self.is_busy ? BUSY_HEARTBEAT_MS : HEARTBEAT_MS);

    if (recovery->phase == PHASE_STEADY) {
        is_due |=
            !roster_has_server(roster, servers->ids[(servers->met - 1) % STORE_RECENT_SERVERS]);
        for (size_t i = first_recent(servers, 0); i < servers->met; i++)
            roster_add_server(roster, servers->ids[i % STORE_RECENT_SERVERS]);
        roster_remove_silent(roster, self.wall_ms - MEMBER_LIFE_MS);
    }
    roster_put(roster, &self);
    return is_due;
}

static void poll_later(struct recovery *recovery)
{
    timer_set(&recovery->timer, recovery->phase == PHASE_STEADY ? POLL_MS : BUSY_POLL_MS);
}

static void on_roster_written(struct store_op *op, const struct store_reply *reply)
{
    struct recovery *recovery = CONTAINER_OF(op, struct recovery, op);
    if (reply->result == STORE_APPLIED) {
        recovery->announced_ms = clock_ms();
        recovery->birth = recovery->roster.birth;
    }
    poll_later(recovery);
}

static void write_roster(struct recovery *recovery, struct slice as_read)
{
    recovery->roster.stamp = random_word();
    if (!recovery->roster.birth)
        recovery->roster.birth = recovery->roster.stamp;
    recovery->expected.size = recovery->value.size = 0;
    buffer_add(&recovery->expected,
               as_read.size ? slice_first(as_read, ROSTER_SWAP_PREFIX) : NO_VALUE);
    roster_encode(&recovery->roster, &recovery->value);
    recovery->op = (struct store_op){.verb = STORE_SWAP,
                                     .id = roster_id,
                                     .expected = buffer_slice(&recovery->expected),
                                     .value = buffer_slice(&recovery->value),
                                     .ttl_ms = ROSTER_LIFE_MS,
                                     .or_absent = !as_read.size,
                                     .is_background = true,
                                     .on_done = on_roster_written};
    store_submit(recovery->session, &recovery->op);
}

static void on_roster_read(struct store_op *op, const struct store_reply *reply)
{
    struct recovery *recovery = CONTAINER_OF(op, struct recovery, op);
    if (reply->failure || store_session_is_ending(recovery->session)) {
        /* The others may be as cut off, so their time does not run. */
        recovery->started_ms = recovery->last_sign_ms = clock_ms();
        timer_set(&recovery->timer, FAILED_POLL_MS);
        return;
    }
    struct slice value = reply->result == STORE_FOUND ? reply->current.value : SLICE("");
    roster_decode(&recovery->roster, value);
    begin_if_server_is_new(recovery);
    learn_members(recovery);
    watch_for_flush(recovery);
    advance(recovery);
    if (recovery->servers.met && update_roster(recovery))
        write_roster(recovery, value);
    else
        poll_later(recovery);
}

static void read_roster(struct timer *timer)
{
    struct recovery *recovery = CONTAINER_OF(timer, struct recovery, timer);
    recovery->op = (struct store_op){
        .verb = STORE_GET, .id = roster_id, .is_background = true, .on_done = on_roster_read};
    store_submit(recovery->session, &recovery->op);
}

struct recovery *recovery_start(struct loop *loop, struct store *store, size_t remember)
{
    if (!remember || !store_hold_for_recovery(store))
        return nullptr;
    struct recovery *recovery = memory_zeroed(sizeof *recovery);
    recovery->store = store;
    recovery->history = history_new(remember);
    store_set_history(store, recovery->history);
    recovery->session = store_session_new(store, loop);
    write_back_init(&recovery->walk, recovery->session);
    recovery->daemon = random_word();
    timer_init(&recovery->timer, loop, read_roster);
    read_roster(&recovery->timer);
    return recovery;
}

void recovery_stop(struct recovery *recovery)
{
    if (!recovery)
        return;
    store_session_free(recovery->session);
    timer_stop(&recovery->timer);
    write_back_free(&recovery->walk);
    buffer_free(&recovery->expected);
    buffer_free(&recovery->value);
    store_set_history(recovery->store, nullptr);
    history_free(recovery->history);
    free(recovery);
}
