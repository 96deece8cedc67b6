#include "store/redis/link.h"

#include "base/text.h"

enum {
    /* The reader moves what is left of its buffer after every kilobyte of replies. */
    FEED_SIZE = 16 * 1024,
    READER_KEPT_SIZE = 256 * 1024,
    /* From here on a word goes through conn_write(), which can spare the copy. */
    LARGE_WORD_SIZE = 16 * 1024
};

/* Returns false once the connection is gone. */
static bool deliver_replies(struct redis_link *link)
{
    while (link->conn) {
        void *reply = NULL;
        if (redisReaderGetReply(link->reader, &reply) != REDIS_OK) {
            redis_link_drop(link, "the server does not speak Redis's protocol");
            break;
        }
        if (!reply)
            return true;

        struct list *first = list_shift(&link->awaited);
        if (first) {
            struct redis_awaited *awaited = CONTAINER_OF(first, struct redis_awaited, link);
            awaited->on_reply(awaited, link, reply);
        } else if (link->on_unasked) {
            link->on_unasked(link, reply);
        } else {
            redis_link_drop(link, "a reply came that no command had asked for");
        }
        freeReplyObject(reply);
    }
    return false;
}

static size_t on_data(void *owner, struct slice input)
{
    struct redis_link *link = owner;
    for (struct slice rest = input; rest.size;) {
        struct slice part = slice_first(rest, FEED_SIZE);
        rest = slice_after(rest, part.size);
        redisReaderFeed(link->reader, part.data, part.size); /* the next read reports a failure */
        if (!deliver_replies(link))
            return input.size;
    }
    if (list_empty(&link->awaited))
        timer_clear(&link->silence);
    else
        timer_set(&link->silence, link->timeout_ms);
    return input.size;
}

static void on_end(void *owner)
{
    struct redis_link *link = owner;
    const char *failure = link->conn->failure;
    redis_link_drop(link, failure ? failure : "the server closed the connection");
}

static void on_silence(struct timer *timer)
{
    redis_link_drop(CONTAINER_OF(timer, struct redis_link, silence), "no reply in time");
}

static void on_dialled(void *owner, struct conn *conn, const char *failure)
{
    static const struct conn_events events = {.on_data = on_data, .on_end = on_end};
    struct redis_link *link = owner;
    link->dial = NULL;
    if (!conn) {
        link->events->on_down(link, failure);
        return;
    }
    link->conn = conn;
    link->reader = memory_check(redisReaderCreate());
    link->reader->maxbuf = READER_KEPT_SIZE;
    conn_attach(conn, &events, link);
    link->events->on_up(link);
}

void redis_link_init(struct redis_link *link, struct loop *loop, int64_t timeout_ms,
                     const struct redis_link_events *events)
{
    *link = (struct redis_link){.events = events, .timeout_ms = timeout_ms};
    list_init(&link->awaited);
    timer_init(&link->silence, loop, on_silence);
}

void redis_link_dial(struct redis_link *link, const struct endpoint *endpoint, SSL_CTX *tls)
{
    link->dial = dial_start(link->silence.loop, &(struct dial_request){
                                                    .endpoint = endpoint,
                                                    .tls = tls,
                                                    .timeout_ms = link->timeout_ms,
                                                    .on_done = on_dialled,
                                                    .owner = link,
                                                });
}

void redis_link_drop(struct redis_link *link, const char *failure)
{
    if (link->dial)
        dial_cancel(link->dial);
    if (link->conn) {
        /* A reset, or the kernel would go on delivering commands that we have given up on. */
        conn_abort(link->conn);
        redisReaderFree(link->reader);
    }
    link->dial = NULL;
    link->conn = NULL;
    link->reader = NULL;
    timer_stop(&link->silence);

    link->events->on_down(link, failure);
    for (struct list *first; (first = list_shift(&link->awaited));) {
        struct redis_awaited *awaited = CONTAINER_OF(first, struct redis_awaited, link);
        awaited->on_reply(awaited, link, NULL);
    }
}

static void await(struct redis_link *link, struct redis_awaited *awaited)
{
    if (!timer_running(&link->silence))
        timer_set(&link->silence, link->timeout_ms);
    list_append(&link->awaited, &awaited->link);
}

struct question {
    struct redis_awaited awaited;
    redis_answer *on_answer;
};

static void on_question_reply(struct redis_awaited *awaited, struct redis_link *link,
                              const redisReply *reply)
{
    struct question *question = CONTAINER_OF(awaited, struct question, awaited);
    if (reply && question->on_answer)
        question->on_answer(link, reply);
    free(question);
}

static struct redis_awaited *new_question(redis_answer *on_answer)
{
    struct question *question = memory_alloc(sizeof *question);
    *question = (struct question){{.on_reply = on_question_reply}, on_answer};
    return &question->awaited;
}

void redis_link_ask(struct redis_link *link, redis_answer *on_answer, const char *format, ...)
{
    char *command = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = redisvFormatCommand(&command, format, arguments);
    va_end(arguments);
    conn_write(link->conn, (struct slice){memory_check(command), (size_t)size});
    redisFreeCommand(command);
    await(link, new_question(on_answer));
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

void redis_link_begin(struct redis_link *link, struct redis_awaited *awaited, size_t words)
{
    await(link, awaited ? awaited : new_question(NULL));
    add_length(conn_output(link->conn), '*', words);
}

void redis_link_add(struct redis_link *link, struct slice word)
{
    struct buffer *out = conn_output(link->conn);
    add_length(out, '$', word.size);
    if (word.size < LARGE_WORD_SIZE) {
        buffer_add(out, word);
    } else {
        conn_write(link->conn, word);
        out = conn_output(link->conn);
    }
    buffer_add(out, SLICE("\r\n"));
}

void redis_link_add_number(struct redis_link *link, int64_t number)
{
    char digits[TEXT_NUMBER_SIZE];
    redis_link_add(link, text_number((uint64_t)number, digits));
}
