#include "daemon/workers.h"

#include "base/thread.h"
#include "proxy/proxy.h"

#include <errno.h>

struct worker {
    struct workers *all;
    pthread_t thread;
    struct loop *loop;
    struct proxy *proxy;
    struct task order, drained;
    size_t unsettled;
};

static void on_order(struct task *task)
{
    struct worker *worker = CONTAINER_OF(task, struct worker, order);
    worker->all->order(worker);
    sem_post(&worker->all->obeyed);
}

/* Workers never block, so the wait lasts one turn of their loops. */
static void give_order(struct workers *workers, void (*order)(struct worker *worker))
{
    workers->order = order;
    for (size_t i = 0; i < workers->count; i++)
        loop_post(workers->items[i].loop, &workers->items[i].order);
    for (size_t i = 0; i < workers->count; i++)
        while (sem_wait(&workers->obeyed) != 0 && errno == EINTR)
            continue;
}

static void on_drained(struct task *task)
{
    struct workers *workers = CONTAINER_OF(task, struct worker, drained)->all;
    if (--workers->draining == 0)
        loop_post(workers->main_loop, workers->drained);
}

static void *run_worker(void *argument)
{
    struct worker *worker = argument;
    loop_run(worker->loop);
    worker->unsettled = proxy_free(worker->proxy);
    loop_free(worker->loop);
    return NULL;
}

static void order_start(struct worker *worker)
{
    struct workers *all = worker->all;
    worker->proxy = proxy_new(worker->loop, &all->group, all->store, all->config);
    for (size_t i = 0; i < all->listeners->count; i++)
        proxy_listen(worker->proxy, all->listeners->items[i].fd, all->listeners->items[i].tls);
}

static void order_reconfigure(struct worker *worker)
{
    proxy_reconfigure(worker->proxy, worker->all->config);
}

static void order_nothing(struct worker *worker)
{
    (void)worker;
}

static void order_drain(struct worker *worker)
{
    proxy_drain(worker->proxy, &worker->drained);
}

static void order_stop(struct worker *worker)
{
    loop_stop(worker->loop);
}

bool workers_start(struct workers *workers, size_t count, struct config *config,
                   struct store *store, const struct listeners *listeners, struct error *error)
{
    struct worker *items = memory_alloc(count * sizeof *items);
    for (size_t i = 0; i < count; i++) {
        items[i] = (struct worker){.all = workers,
                                   .loop = loop_new(error),
                                   .order.run = on_order,
                                   .drained.run = on_drained};
        if (!items[i].loop) {
            while (i--)
                loop_free(items[i].loop);
            free(items);
            return false;
        }
    }

    *workers = (struct workers){.items = items,
                                .count = count,
                                .group.fronts = (int64_t)count,
                                .store = store,
                                .listeners = listeners,
                                .config = config};
    sem_init(&workers->obeyed, 0, 0);
    proxy_prepare(config);
    for (size_t i = 0; i < count; i++)
        items[i].thread = thread_start("worker", run_worker, &items[i]);
    give_order(workers, order_start);
    return true;
}

void workers_reconfigure(struct workers *workers, struct config *config)
{
    proxy_prepare(config);
    workers->config = config;
    give_order(workers, order_reconfigure);
}

void workers_ping(struct workers *workers)
{
    give_order(workers, order_nothing);
}

void workers_drain(struct workers *workers, struct loop *loop, struct task *drained)
{
    workers->draining = workers->count;
    workers->main_loop = loop;
    workers->drained = drained;
    give_order(workers, order_drain);
    /* A loop takes the sockets out of epoll on its next turn, and needs them open till then. */
    workers_ping(workers);
}

size_t workers_stop(struct workers *workers)
{
    if (!workers->count)
        return 0;
    give_order(workers, order_stop);
    size_t unsettled = 0;
    for (size_t i = 0; i < workers->count; i++) {
        pthread_join(workers->items[i].thread, NULL);
        unsettled += workers->items[i].unsettled;
    }
    sem_destroy(&workers->obeyed);
    free(workers->items);
    workers->count = 0;
    return unsettled;
}
