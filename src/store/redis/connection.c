#include "store/redis/connection.h"

#include "base/clock.h"
#include "base/text.h"

#include <sys/param.h>

enum {
    /* The reader moves what is left of its buffer after every kilobyte of replies. */
    FEED_SIZE = 4 * 1024,
    READER_KEPT_SIZE = 256 * 1024,
    /* From here on a word goes through conn_write(), which can spare the copy. */
    LARGE_WORD_SIZE = 16 * 1024
};

/* Returns false once the connection is gone. */
static bool deliver_replies(struct redis_connection *connection)
{
    while (connection->conn) {
        void *reply = nullptr;
        if (redisReaderGetReply(connection->reader, &reply) != REDIS_OK) {
            redis_connection_close(connection, "the server does not speak Redis's protocol");
            break;
        }
        if (!reply)
            return true;

        struct list *first = list_shift(&connection->pending);
        if (first) {
            struct redis_pending *pending = CONTAINER_OF(first, struct redis_pending, link);
            pending->on_reply(pending, connection, reply);
        } else if (connection->on_push) {
            connection->on_push(connection, reply);
        } else {
            redis_connection_close(connection, "a reply came that no command had asked for");
        }
        if (redis_is(reply, REDIS_REPLY_ERROR) && redis_error_kind(reply) == REDIS_ERROR_PROTOCOL) {
            connection->is_rest_unread = true;
            redis_connection_close(connection, redis_text(reply).data);
            connection->is_rest_unread = false;
        }
        freeReplyObject(reply);
    }
    return false;
}

/* A link may be too narrow without ever being silent. Once it brings only replies that nobody waits
 * for any more, a new connection sheds them. */
static int64_t patience_ms(const struct redis_connection *connection)
{
    const struct redis_pending *oldest =
        CONTAINER_OF(connection->pending.next, struct redis_pending, link);
    int64_t left_ms = oldest->sent_ms + 2 * connection->timeout_ms - clock_ms();
    return MAX(0, MIN(left_ms, connection->timeout_ms));
}

static size_t on_data(void *owner, struct slice input)
{
    struct redis_connection *connection = owner;
    for (struct slice rest = input; rest.size;) {
        struct slice part = slice_first(rest, FEED_SIZE);
        rest = slice_after(rest, part.size);
        redisReaderFeed(connection->reader, part.data,
                        part.size); /* the next read reports a failure */
        if (!deliver_replies(connection))
            return input.size;
    }
    if (list_empty(&connection->pending))
        timer_clear(&connection->reply_timer);
    else
        timer_set(&connection->reply_timer, patience_ms(connection));
    return input.size;
}

static void on_end(void *owner)
{
    struct redis_connection *connection = owner;
    const char *failure = connection->conn->failure;
    redis_connection_close(connection, failure ? failure : "the server closed the connection");
}

static void on_reply_timeout(struct timer *timer)
{
    redis_connection_close(CONTAINER_OF(timer, struct redis_connection, reply_timer),
                           "no reply in time");
}

static void on_dialled(void *owner, struct conn *conn, const char *failure)
{
    static const struct conn_events events = {.on_data = on_data, .on_end = on_end};
    struct redis_connection *connection = owner;
    connection->dial = nullptr;
    if (!conn) {
        connection->events->on_down(connection, failure);
        return;
    }
    connection->conn = conn;
    connection->reader = memory_check(redisReaderCreate());
    connection->reader->maxbuf = READER_KEPT_SIZE;
    conn_attach(conn, &events, connection);
    connection->events->on_up(connection);
}

void redis_connection_init(struct redis_connection *connection, struct loop *loop,
                           int64_t timeout_ms, const struct redis_connection_events *events)
{
    *connection = (struct redis_connection){.events = events, .timeout_ms = timeout_ms};
    list_init(&connection->pending);
    timer_init(&connection->reply_timer, loop, on_reply_timeout);
}

void redis_connection_dial(struct redis_connection *connection, const struct endpoint *endpoint,
                           SSL_CTX *tls)
{
    connection->dial =
        dial_start(connection->reply_timer.loop, &(struct dial_request){
                                                     .endpoint = endpoint,
                                                     .tls = tls,
                                                     .timeout_ms = connection->timeout_ms,
                                                     .on_done = on_dialled,
                                                     .owner = connection,
                                                 });
}

void redis_connection_close(struct redis_connection *connection, const char *failure)
{
    if (connection->dial)
        dial_cancel(connection->dial);
    if (connection->conn) {
        /* A reset, or the kernel would go on delivering commands that we have given up on. */
        conn_abort(connection->conn);
        redisReaderFree(connection->reader);
    }
    connection->dial = nullptr;
    connection->conn = nullptr;
    connection->reader = nullptr;
    timer_stop(&connection->reply_timer);

    connection->events->on_down(connection, failure);
    for (struct list *first; (first = list_shift(&connection->pending));) {
        struct redis_pending *pending = CONTAINER_OF(first, struct redis_pending, link);
        pending->on_reply(pending, connection, nullptr);
    }
}

static void expect_reply(struct redis_connection *connection, struct redis_pending *pending)
{
    if (!timer_running(&connection->reply_timer))
        timer_set(&connection->reply_timer, connection->timeout_ms);
    pending->sent_ms = clock_ms();
    list_append(&connection->pending, &pending->link);
}

struct command {
    struct redis_pending pending;
    redis_reply_handler *on_reply;
};

static void on_command_reply(struct redis_pending *pending, struct redis_connection *connection,
                             const redisReply *reply)
{
    struct command *command = CONTAINER_OF(pending, struct command, pending);
    if (reply && command->on_reply)
        command->on_reply(connection, reply);
    free(command);
}

static struct redis_pending *new_command(redis_reply_handler *on_reply)
{
    struct command *command = memory_alloc(sizeof *command);
    *command = (struct command){{.on_reply = on_command_reply}, on_reply};
    return &command->pending;
}

void redis_connection_send(struct redis_connection *connection, redis_reply_handler *on_reply,
                           const char *format, ...)
{
    char *text = nullptr;
    va_list arguments;
    va_start(arguments, format);
    int size = redisvFormatCommand(&text, format, arguments);
    va_end(arguments);
    conn_write(connection->conn, (struct slice){memory_check(text), (size_t)size});
    redisFreeCommand(text);
    expect_reply(connection, new_command(on_reply));
}

static void add_length(struct buffer *out, char type, size_t length)
{
    buffer_add_byte(out, type);
    if (length < 10)
        buffer_add_byte(out, (char)('0' + length));
    else
        buffer_add_number(out, length);
    buffer_add(out, SLICE("\r\n"));
}

void redis_connection_begin(struct redis_connection *connection, struct redis_pending *pending,
                            size_t words)
{
    expect_reply(connection, pending ? pending : new_command(nullptr));
    add_length(conn_output(connection->conn), '*', words);
}

void redis_connection_add(struct redis_connection *connection, struct slice word)
{
    struct buffer *out = conn_output(connection->conn);
    add_length(out, '$', word.size);
    if (word.size < LARGE_WORD_SIZE) {
        buffer_add(out, word);
    } else {
        conn_write(connection->conn, word);
        out = conn_output(connection->conn);
    }
    buffer_add(out, SLICE("\r\n"));
}

void redis_connection_add_number(struct redis_connection *connection, int64_t number)
{
    char digits[TEXT_NUMBER_SIZE];
    redis_connection_add(connection, text_number((uint64_t)number, digits));
}
