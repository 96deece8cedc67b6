#include "store/redis/reply.h"

#include "base/memory.h"

struct slice redis_text(const redisReply *reply)
{
    return reply && reply->str ? (struct slice){reply->str, reply->len} : SLICE("");
}

static int64_t number_or_none(struct slice digits)
{
    int64_t number = 0;
    return slice_to_number(digits, &number) ? number : -1;
}

int64_t redis_number(const redisReply *reply)
{
    return redis_is(reply, REDIS_REPLY_INTEGER) ? reply->integer
                                                : number_or_none(redis_text(reply));
}

int64_t redis_lifetime(const redisReply *reply)
{
    int64_t remaining_ms = redis_number(reply);
    return remaining_ms == -1 ? INT64_C(36500) * 24 * 60 * 60 * 1000 : remaining_ms;
}

const redisReply *redis_item(const redisReply *array, size_t index)
{
    return array && index < array->elements ? array->element[index] : nullptr;
}

const redisReply *redis_member(const redisReply *pairs, const char *name)
{
    for (size_t i = 0; redis_item(pairs, i); i += 2)
        if (slice_equal(redis_text(redis_item(pairs, i)), slice_of(name)))
            return redis_item(pairs, i + 1);
    return nullptr;
}

struct slice redis_field(struct slice lines, const char *name)
{
    struct slice wanted = slice_of(name);
    while (lines.size) {
        struct slice line = slice_cut(&lines, '\n');
        if (slice_starts_with(line, wanted) && slice_equal(slice_cut(&line, ':'), wanted))
            return slice_cut(&line, '\r');
    }
    return SLICE("");
}

int64_t redis_field_number(struct slice lines, const char *name)
{
    return number_or_none(redis_field(lines, name));
}

enum redis_error redis_error_kind(const redisReply *reply)
{
    static const struct {
        struct slice start;
        enum redis_error kind;
    } errors[] = {
        {SLICE_INIT("MOVED "), REDIS_ERROR_MOVED},
        {SLICE_INIT("ASK "), REDIS_ERROR_ASK},
        {SLICE_INIT("NOSCRIPT "), REDIS_ERROR_NO_SCRIPT},
        {SLICE_INIT("UNSTAGED "), REDIS_ERROR_UNSTAGED},
        {SLICE_INIT("CROSSSLOT "), REDIS_ERROR_CROSS_SLOT},
        {SLICE_INIT("ERR CROSSSLOT "), REDIS_ERROR_CROSS_SLOT},
        {SLICE_INIT("ERR Protocol error"), REDIS_ERROR_PROTOCOL},
        {SLICE_INIT("READONLY "), REDIS_ERROR_DEMOTED},
        {SLICE_INIT("MASTERDOWN "), REDIS_ERROR_DEMOTED},
        {SLICE_INIT("LOADING "), REDIS_ERROR_TRY_AGAIN},
        {SLICE_INIT("BUSY "), REDIS_ERROR_TRY_AGAIN},
        {SLICE_INIT("TRYAGAIN "), REDIS_ERROR_TRY_AGAIN},
        {SLICE_INIT("CLUSTERDOWN "), REDIS_ERROR_TRY_AGAIN},
        {SLICE_INIT("OOM "), REDIS_ERROR_NO_WRITES},
        {SLICE_INIT("MISCONF "), REDIS_ERROR_NO_WRITES},
        {SLICE_INIT("NOREPLICAS "), REDIS_ERROR_NO_WRITES},
        {SLICE_INIT("NOAUTH "), REDIS_ERROR_REJECTED},
        {SLICE_INIT("DENIED "), REDIS_ERROR_REJECTED},
        {SLICE_INIT("ERR max number of clients"), REDIS_ERROR_REJECTED},
        {SLICE_INIT("NOPERM "), REDIS_ERROR_FORBIDDEN},
        {SLICE_INIT("WRONGTYPE "), REDIS_ERROR_FORBIDDEN},
    };
    struct slice text = redis_error_text(reply);
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        if (slice_starts_with(text, errors[i].start))
            return errors[i].kind;
    return REDIS_ERROR_UNKNOWN;
}

struct slice redis_error_text(const redisReply *reply)
{
    if (!redis_is(reply, REDIS_REPLY_ERROR))
        return SLICE("an unexpected reply");
    /* "Unknown command" goes on to quote the arguments: a password, or a stored response. */
    const char *arguments = strstr(reply->str, ", with args");
    return slice_first(redis_text(reply), arguments ? (size_t)(arguments - reply->str) : SIZE_MAX);
}
