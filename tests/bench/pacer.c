/* `pacer PORT FILE FIRST_KEY RATE SECONDS` sends the request in FILE at a fixed rate, each time
 * with the next key in place of its run of '#'. A request's time counts from when it was due, even
 * if no connection was free then, so a stall shows in every request that it delays. */
#include "base/memory.h"
#include "message.h"

#include <err.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum {
    CONNECTIONS = 64,
    PATIENCE_SECONDS = 30
};

struct connection {
    int fd;
    double due;
    struct message answer;
};

static struct connection connections[CONNECTIONS], *idle[CONNECTIONS];
static size_t idle_count;
static int poller;

static void connect_all(uint16_t port)
{
    poller = epoll_create1(0);
    for (; idle_count < CONNECTIONS; idle_count++) {
        struct connection *next = idle[idle_count] = &connections[idle_count];
        next->fd = connect_to(port);
        epoll_ctl(poller, EPOLL_CTL_ADD, next->fd, &(struct epoll_event){EPOLLIN, {.ptr = next}});
    }
}

static void send_request(struct buffer *request, char *digits, size_t key, double due)
{
    write_key(digits, key);
    struct connection *connection = idle[--idle_count];
    connection->due = due;
    require(write(connection->fd, request->data, request->size) == (ssize_t)request->size, "write");
}

/* Waits for up to `seconds`. Returns how many answers came, with their times in `latencies`. */
static size_t take_answers(double seconds, double *latencies)
{
    struct epoll_event events[CONNECTIONS];
    long ns = seconds > 0 ? (long)(seconds * 1e9) : 0;
    int count = epoll_pwait2(poller, events, CONNECTIONS,
                             &(struct timespec){ns / 1000000000, ns % 1000000000}, nullptr);
    require(count >= 0, "epoll_pwait2");
    if (!count && seconds >= PATIENCE_SECONDS)
        errx(EXIT_FAILURE, "no answer for %d seconds", PATIENCE_SECONDS);

    size_t taken = 0;
    for (int i = 0; i < count; i++) {
        struct connection *connection = events[i].data.ptr;
        enum message_state state = message_read(&connection->answer, connection->fd);
        if (state == MESSAGE_PARTIAL)
            continue;
        if (state == MESSAGE_BROKEN || strncmp(connection->answer.head, "HTTP/1.1 201", 12) != 0)
            errx(EXIT_FAILURE, "a broken or unexpected answer: %s", connection->answer.head);
        latencies[taken++] = now() - connection->due;
        idle[idle_count++] = connection;
    }
    return taken;
}

static int compare_latencies(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
    require(argc == 6, "usage: pacer PORT FILE FIRST_KEY RATE SECONDS");
    struct buffer request = message_load(argv[2]);
    char *digits = memchr(request.data, '#', request.size);
    double rate = strtod(argv[4], nullptr);
    size_t first_key = strtoul(argv[3], nullptr, 10),
           total = (size_t)(rate * strtod(argv[5], nullptr));
    if (!digits || !total)
        errx(EXIT_FAILURE, "nothing to send");
    double *latencies = memory_alloc(total * sizeof *latencies);

    prctl(PR_SET_TIMERSLACK, 1UL); /* else every request leaves up to 50 us late */
    connect_all((uint16_t)strtoul(argv[1], nullptr, 10));
    double start = now() + 0.05; /* time for the server to accept them */
    for (size_t sent = 0, answered = 0; answered < total;) {
        double due = start + (double)sent / rate;
        double wait = sent < total && idle_count ? due - now() : PATIENCE_SECONDS;
        if (wait <= 0)
            send_request(&request, digits, first_key + sent++, due);
        answered += take_answers(wait, latencies + answered);
    }

    qsort(latencies, total, sizeof *latencies, compare_latencies);
    printf("{\"requests\": %zu, \"seconds\": %f, \"p50\": %f, \"p99\": %f}\n", total, now() - start,
           latencies[total / 2], latencies[total * 99 / 100]);
    free(latencies);
    return EXIT_SUCCESS;
}
