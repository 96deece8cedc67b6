#include "daemon/workers.h"

#include "base/thread.h"
#include "proxy/proxy.h"

#include <errno.h>

struct worker {
    struct workers *all;
    pthread_t thread;
    struct loop *loop;
    struct proxy *proxy;
    struct task command, drained;
    size_t unsettled;
};

static void on_command(struct task *task)
{
    struct worker *worker = CONTAINER_OF(task, struct worker, command);
    worker->all->command(worker);
    sem_post(&worker->all->done);
}

/* Workers never block, so the wait lasts one turn of their loops. */
static void broadcast(struct workers *workers, void (*command)(struct worker *worker))
{
    workers->command = command;
    for (size_t i = 0; i < workers->count; i++)
        loop_post(workers->items[i].loop, &workers->items[i].command);
    for (size_t i = 0; i < workers->count; i++)
        while (sem_wait(&workers->done) != 0 && errno == EINTR)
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
    return nullptr;
}

static void start_worker(struct worker *worker)
{
    struct workers *all = worker->all;
    worker->proxy = proxy_new(worker->loop, &all->group, all->stores, all->config);
    for (size_t i = 0; i < all->listeners->count; i++)
        proxy_listen(worker->proxy, all->listeners->items[i].fd, all->listeners->items[i].tls);
}

static void reconfigure_worker(struct worker *worker)
{
    proxy_reconfigure(worker->proxy, worker->all->config);
}

static void do_nothing(struct worker *)
{
}

static void drain_worker(struct worker *worker)
{
    proxy_drain(worker->proxy, &worker->drained);
}

static void stop_worker(struct worker *worker)
{
    loop_stop(worker->loop);
}

bool workers_start(struct workers *workers, size_t count, struct config *config,
                   struct stores stores, const struct listeners *listeners, struct error *error)
{
    struct worker *items = memory_alloc(count * sizeof *items);
    for (size_t i = 0; i < count; i++) {
        items[i] = (struct worker){.all = workers,
                                   .loop = loop_new(error),
                                   .command.run = on_command,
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
                                .stores = stores,
                                .listeners = listeners,
                                .config = config};
    sem_init(&workers->done, 0, 0);
    proxy_prepare(config);
    for (size_t i = 0; i < count; i++)
        items[i].thread = thread_start("worker", run_worker, &items[i]);
    broadcast(workers, start_worker);
    return true;
}

void workers_reconfigure(struct workers *workers, struct config *config)
{
    proxy_prepare(config);
    workers->config = config;
    broadcast(workers, reconfigure_worker);
}

void workers_ping(struct workers *workers)
{
    broadcast(workers, do_nothing);
}

void workers_drain(struct workers *workers, struct loop *loop, struct task *drained)
{
    workers->draining = workers->count;
    workers->main_loop = loop;
    workers->drained = drained;
    broadcast(workers, drain_worker);
    /* A loop takes the sockets out of epoll on its next turn, and needs them open till then. */
    workers_ping(workers);
}

size_t workers_stop(struct workers *workers)
{
    if (!workers->count)
        return 0;
    broadcast(workers, stop_worker);
    size_t unsettled = 0;
    for (size_t i = 0; i < workers->count; i++) {
        pthread_join(workers->items[i].thread, nullptr);
        unsettled += workers->items[i].unsettled;
    }
    sem_destroy(&workers->done);
    free(workers->items);
    workers->count = 0;
    return unsettled;
}
