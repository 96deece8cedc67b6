#include "base/loop.h"

#include "base/freelist.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void run_tasks(struct list *tasks)
{
    for (struct list *link; (link = list_shift(tasks));) {
        struct task *task = CONTAINER_OF(link, struct task, link);
        task->run(task);
    }
}

static void on_deferred(evutil_socket_t, short, void *argument)
{
    struct loop *loop = argument;
    run_tasks(&loop->deferred);
}

static void on_mail(evutil_socket_t fd, short, void *argument)
{
    struct loop *loop = argument;
    eventfd_t ignored;
    eventfd_read(fd, &ignored);

    struct list tasks;
    list_init(&tasks);
    pthread_mutex_lock(&loop->mailbox_lock);
    list_splice(&tasks, &loop->mailbox);
    pthread_mutex_unlock(&loop->mailbox_lock);
    run_tasks(&tasks);
}

static void set_libevent_allocator(void)
{
    event_set_mem_functions(freelist_alloc, realloc, freelist_free);
}

static struct event_base *new_base(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_libevent_allocator);

    struct event_config *config = memory_check(event_config_new());
    /* The change list folds an event's removal and return into no system call at all. */
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV |
                                      EVENT_BASE_FLAG_EPOLL_USE_CHANGELIST);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    return base;
}

struct loop *loop_new(struct error *error)
{
    int wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct event_base *base = wakeup_fd < 0 ? nullptr : new_base();
    if (!base) {
        error_set(error, "cannot create an event loop: %s", strerror(errno));
        if (wakeup_fd >= 0)
            close(wakeup_fd);
        return nullptr;
    }

    struct loop *loop = memory_zeroed(sizeof *loop);
    loop->base = base;
    loop->scratch = memory_alloc(LOOP_SCRATCH_SIZE);
    list_init(&loop->deferred);
    list_init(&loop->mailbox);
    pthread_mutex_init(&loop->mailbox_lock, nullptr);
    loop->deferred_event = memory_check(event_new(base, -1, 0, on_deferred, loop));
    loop->mailbox_event =
        memory_check(event_new(base, wakeup_fd, EV_READ | EV_PERSIST, on_mail, loop));
    event_add(loop->mailbox_event, nullptr);
    return loop;
}

void loop_run(struct loop *loop)
{
    freelist_start();
    event_base_dispatch(loop->base);
    freelist_stop();
}

void loop_stop(struct loop *loop)
{
    event_base_loopbreak(loop->base);
}

void loop_free(struct loop *loop)
{
    do
        event_base_loop(loop->base, loop->jobs ? EVLOOP_ONCE : EVLOOP_NONBLOCK);
    while (loop->jobs);
    run_tasks(&loop->deferred);

    int wakeup_fd = event_get_fd(loop->mailbox_event);
    event_free(loop->mailbox_event);
    event_free(loop->deferred_event);
    event_base_free(loop->base);
    close(wakeup_fd);
    pthread_mutex_destroy(&loop->mailbox_lock);
    free(loop->scratch);
    free(loop);
}

void loop_defer(struct loop *loop, struct task *task)
{
    if (list_linked(&task->link))
        return;
    if (list_empty(&loop->deferred))
        event_active(loop->deferred_event, 0, 0);
    list_append(&loop->deferred, &task->link);
}

void task_cancel(struct task *task)
{
    list_remove(&task->link);
}

void loop_post(struct loop *loop, struct task *task)
{
    pthread_mutex_lock(&loop->mailbox_lock);
    /* Rung under the lock: once the task has run, the loop may be gone. */
    if (list_empty(&loop->mailbox))
        eventfd_write(event_get_fd(loop->mailbox_event), 1);
    list_append(&loop->mailbox, &task->link);
    pthread_mutex_unlock(&loop->mailbox_lock);
}
