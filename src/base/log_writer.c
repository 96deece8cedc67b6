#include "base/log_writer.h"

#include "base/buffer.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/thread.h"

#include <errno.h>
#include <poll.h>
#include <time.h>
#include <unistd.h>

enum {
    QUEUE_LIMIT = 1024 * 1024,
    IMPORTANT_QUEUE_LIMIT = 2 * QUEUE_LIMIT,
    GATHER_NS = 2 * 1000 * 1000
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_lines = PTHREAD_COND_INITIALIZER;
static pthread_cond_t went_idle;
static struct buffer queue;
static bool started, busy;

static void write_all(struct slice text)
{
    while (text.size) {
        ssize_t written = write(STDERR_FILENO, text.data, text.size);
        if (written >= 0)
            text = slice_after(text, (size_t)written);
        else if (errno == EAGAIN)
            poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, -1);
        else if (errno != EINTR)
            return;
    }
}

static void swap_with_queue(struct buffer *empty)
{
    pthread_mutex_lock(&lock);
    while (!queue.size) {
        busy = false;
        pthread_cond_broadcast(&went_idle);
        pthread_cond_wait(&has_lines, &lock);
    }
    busy = true;
    struct buffer full = queue;
    queue = *empty;
    *empty = full;
    pthread_mutex_unlock(&lock);
}

static void *write_forever(void *unused)
{
    static struct buffer batch;
    for (;;) {
        swap_with_queue(&batch);
        write_all(buffer_slice(&batch));
        batch.size = 0;
        /* Under load, lines gather meanwhile and share one wake-up and one write. */
        nanosleep(&(struct timespec){.tv_nsec = GATHER_NS}, nullptr);
    }
    return unused;
}

void log_start(void)
{
    pthread_mutex_lock(&lock);
    thread_cond_init(&went_idle);
    started = true;
    pthread_mutex_unlock(&lock);
    pthread_detach(thread_start("log", write_forever, nullptr));
}

void log_flush(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec++;
    pthread_mutex_lock(&lock);
    while (queue.size || busy)
        if (pthread_cond_timedwait(&went_idle, &lock, &deadline) != 0)
            break;
    pthread_mutex_unlock(&lock);
}

void log_writer_add(struct slice line, bool important)
{
    pthread_mutex_lock(&lock);
    if (!started) {
        write_all(line);
    } else if (queue.size >= (important ? IMPORTANT_QUEUE_LIMIT : QUEUE_LIMIT)) {
        metric_add(METRIC_LOG_LINES_DROPPED, 1);
    } else {
        buffer_add(&queue, line);
        if (!busy)
            pthread_cond_signal(&has_lines);
    }
    pthread_mutex_unlock(&lock);
}
