#include "store/threaded.h"

#include "base/log.h"
#include "base/thread.h"

#include <time.h>

enum {
    MAX_BATCH_BYTES = 2 << 20,       /* and so the most that a thread keeps while it hangs */
    MAX_UNDELIVERED_BYTES = 4 << 20, /* or a burst of retries would hold a copy each */
    MAX_IDLE_MS = 3600 * 1000,
    CLOSE_GRACE_MS = 2000
};

struct store_thread {
    struct threaded_store *store;
    void *context;
    pthread_t id;
    bool has_ended; /* under the store's lock */
};

struct threaded_store {
    struct store base;
    const struct threaded_backend *backend;

    /* Also guards each call's `link`, `state` and `session` from the moment it is queued. */
    pthread_mutex_t lock;
    pthread_cond_t has_work, thread_ended;
    struct list queue;
    size_t undelivered_bytes;
    bool closing;

    size_t thread_count;
    struct store_thread threads[];
};

struct threaded_session {
    struct store_session base;
    struct threaded_store *store;
    struct loop *loop;
    struct list outbox; /* calls that are not queued yet */
    struct task send, receive;

    /* Under the store's lock. */
    struct list inbox;
    bool receive_posted;
};

static struct timespec time_after(int64_t delay_ms)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t nanoseconds = now.tv_nsec + delay_ms % 1000 * 1000000;
    return (struct timespec){now.tv_sec + delay_ms / 1000 + nanoseconds / 1000000000,
                             nanoseconds % 1000000000};
}

/* On a store thread. */

static bool can_take_call(const struct threaded_store *store)
{
    return !list_empty(&store->queue) && store->undelivered_bytes < MAX_UNDELIVERED_BYTES;
}

/* Waits up to `idle_ms` for calls. False when the store is closing. */
static bool take_batch(struct threaded_store *store, struct list *batch, int64_t idle_ms)
{
    pthread_mutex_lock(&store->lock);
    if (!can_take_call(store) && !store->closing) {
        struct timespec until = time_after(idle_ms);
        pthread_cond_timedwait(&store->has_work, &store->lock, &until);
    }
    size_t count = 0, bytes = 0;
    while (can_take_call(store) && count++ < store->backend->max_batch && bytes < MAX_BATCH_BYTES) {
        struct call *call = CONTAINER_OF(list_shift(&store->queue), struct call, link);
        call->state = CALL_RUNNING;
        call_copy_input(call); /* under the lock, its caller cannot give up */
        bytes += call->op.value.size;
        list_append(batch, &call->link);
    }
    if (can_take_call(store))
        pthread_cond_signal(&store->has_work);
    bool closing = store->closing;
    pthread_mutex_unlock(&store->lock);
    return !closing;
}

static void return_batch(struct threaded_store *store, struct list *batch)
{
    struct list next;
    list_init(&next);
    pthread_mutex_lock(&store->lock);
    for (struct list *link; (link = list_shift(batch));) {
        struct call *call = CONTAINER_OF(link, struct call, link);
        struct threaded_session *session = call->session;
        if (!session) {
            call_free(call);
            continue;
        }
        if (call->postponed) {
            call->postponed = false;
            call->state = CALL_WAITING;
            list_append(&next, link);
            continue;
        }
        call->state = CALL_FINISHED;
        store->undelivered_bytes += call->hold.size;
        list_append(&session->inbox, link);
        if (!session->receive_posted)
            loop_post(session->loop, &session->receive);
        session->receive_posted = true;
    }
    list_splice(&next, &store->queue);
    list_splice(&store->queue, &next);
    pthread_mutex_unlock(&store->lock);
}

static void *thread_main(void *argument)
{
    struct store_thread *thread = argument;
    const struct threaded_backend *backend = thread->store->backend;
    struct list batch;
    list_init(&batch);
    for (int64_t idle_ms = 0; take_batch(thread->store, &batch, idle_ms);) {
        if (!list_empty(&batch)) {
            backend->run(thread->context, &batch);
            return_batch(thread->store, &batch);
        }
        idle_ms = backend->maintain ? backend->maintain(thread->context) : MAX_IDLE_MS;
    }
    backend->close(thread->context);
    pthread_mutex_lock(&thread->store->lock);
    thread->has_ended = true;
    pthread_cond_signal(&thread->store->thread_ended);
    pthread_mutex_unlock(&thread->store->lock);
    return nullptr;
}

/* On a session's loop. */

/* Returns how many bytes that delivered. */
static size_t complete(struct call *call)
{
    size_t size = call->hold.size;
    store_complete(call->original, &call->reply);
    call_free(call);
    return size;
}

static void mark_delivered(struct threaded_store *store, size_t size)
{
    if (!size)
        return;
    pthread_mutex_lock(&store->lock);
    store->undelivered_bytes -= size;
    if (can_take_call(store))
        pthread_cond_signal(&store->has_work);
    pthread_mutex_unlock(&store->lock);
}

/* A call that no thread has begun is withdrawn. One that is running is left to its thread. */
enum store_progress threaded_give_up(struct store_op *op, struct error *)
{
    struct call *call = op->driver.call;
    struct threaded_store *store = CONTAINER_OF(op->session->store, struct threaded_store, base);

    pthread_mutex_lock(&store->lock);
    bool running = call->state == CALL_RUNNING;
    if (running)
        call->session = nullptr;
    else
        list_remove(&call->link);
    pthread_mutex_unlock(&store->lock);

    if (running)
        return STORE_MAY_HAVE_LANDED;
    if (call->state == CALL_WAITING) {
        call_free(call);
        return STORE_NOT_LANDED;
    }
    mark_delivered(store, complete(call));
    return STORE_COMPLETED;
}

static void on_send(struct task *task)
{
    struct threaded_session *session = CONTAINER_OF(task, struct threaded_session, send);
    pthread_mutex_lock(&session->store->lock);
    list_splice(&session->store->queue, &session->outbox);
    pthread_mutex_unlock(&session->store->lock);
    pthread_cond_signal(&session->store->has_work);
}

static void on_receive(struct task *task)
{
    struct threaded_session *session = CONTAINER_OF(task, struct threaded_session, receive);
    if (session->base.ending) {
        free(session);
        return;
    }
    struct list finished;
    list_init(&finished);
    pthread_mutex_lock(&session->store->lock);
    list_splice(&finished, &session->inbox);
    session->receive_posted = false;
    pthread_mutex_unlock(&session->store->lock);
    size_t delivered = 0;
    for (struct list *link; (link = list_shift(&finished));)
        delivered += complete(CONTAINER_OF(link, struct call, link));
    mark_delivered(session->store, delivered);
}

void threaded_submit(struct store_session *base, struct store_op *op)
{
    struct threaded_session *session = CONTAINER_OF(base, struct threaded_session, base);
    struct call *call = call_new(op);
    call->session = session;
    op->driver.call = call;
    list_append(&session->outbox, &call->link);
    loop_defer(session->loop, &session->send);
}

struct store_session *threaded_session_new(struct store *store, struct loop *loop)
{
    struct threaded_session *session = memory_zeroed(sizeof *session);
    session->store = CONTAINER_OF(store, struct threaded_store, base);
    session->loop = loop;
    session->send.run = on_send;
    session->receive.run = on_receive;
    list_init(&session->outbox);
    list_init(&session->inbox);
    return &session->base;
}

void threaded_session_free(struct store_session *base)
{
    struct threaded_session *session = CONTAINER_OF(base, struct threaded_session, base);
    task_cancel(&session->send);
    /* No store thread knows the session any more, but a posted task cannot be withdrawn. */
    if (!session->receive_posted)
        free(session);
}

/* On the thread that owns the store. */

struct store *threaded_open(const struct threaded_backend *backend, void *const *contexts,
                            size_t count)
{
    struct threaded_store *store =
        memory_zeroed(sizeof *store + count * sizeof(struct store_thread));
    store->backend = backend;
    store->thread_count = count;
    pthread_mutex_init(&store->lock, nullptr);
    thread_cond_init(&store->has_work);
    thread_cond_init(&store->thread_ended);
    list_init(&store->queue);
    for (size_t i = 0; i < count; i++) {
        struct store_thread *thread = &store->threads[i];
        thread->store = store;
        thread->context = contexts[i];
        thread->id = thread_start(backend->thread_name, thread_main, thread);
    }
    return &store->base;
}

/* Not pthread_timedjoin_np(), whose deadline moves when the system's clock is set. */
static bool ends_by(struct store_thread *thread, const struct timespec *until)
{
    struct threaded_store *store = thread->store;
    pthread_mutex_lock(&store->lock);
    int code = 0;
    while (!thread->has_ended && code == 0)
        code = pthread_cond_timedwait(&store->thread_ended, &store->lock, until);
    bool has_ended = thread->has_ended;
    pthread_mutex_unlock(&store->lock);
    return has_ended;
}

void threaded_close(struct store *base)
{
    struct threaded_store *store = CONTAINER_OF(base, struct threaded_store, base);
    pthread_mutex_lock(&store->lock);
    store->closing = true;
    pthread_cond_broadcast(&store->has_work);
    pthread_mutex_unlock(&store->lock);

    struct timespec until = time_after(base->timeout_ms + CLOSE_GRACE_MS);
    size_t hanging = 0;
    for (size_t i = 0; i < store->thread_count; i++)
        if (ends_by(&store->threads[i], &until)) {
            pthread_join(store->threads[i].id, nullptr);
        } else {
            pthread_detach(store->threads[i].id);
            hanging++;
        }
    if (hanging) {
        log_warn("the store hangs, and is left open");
        return;
    }
    pthread_cond_destroy(&store->has_work);
    pthread_cond_destroy(&store->thread_ended);
    pthread_mutex_destroy(&store->lock);
    free(store);
}
