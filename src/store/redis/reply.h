/* Reading hiredis's replies without trusting their shape. Each function takes null for a reply. */
#pragma once

#include "base/slice.h"

#include <hiredis/hiredis.h>

static inline bool redis_is(const redisReply *reply, int type)
{
    return reply && reply->type == type;
}

/* The bytes of a string, status or error; otherwise empty. */
struct slice redis_text(const redisReply *reply);

/* An integer, or a string of digits; otherwise -1. */
int64_t redis_number(const redisReply *reply);

/* What PTTL said. A value without an expiry has a century to go. */
int64_t redis_lifetime(const redisReply *reply);

/* An array's element, or null. */
const redisReply *redis_item(const redisReply *array, size_t index);

/* In an array of names and values, the value of `name`, or null. */
const redisReply *redis_member(const redisReply *pairs, const char *name);

/* In text such as INFO's, the value on the line `name:value`; otherwise empty. */
struct slice redis_field(struct slice lines, const char *name);

/* The same as a number; otherwise -1. */
int64_t redis_field_number(struct slice lines, const char *name);

/* What an error reply says about its command. All but the first mean that it did not run. */
enum redis_error {
    REDIS_ERROR_UNKNOWN,   /* perhaps from half-way through a script, or from a proxy */
    REDIS_ERROR_FORBIDDEN, /* to this user */
    REDIS_ERROR_REJECTED,  /* this connection may do nothing at all */
    REDIS_ERROR_NO_WRITES, /* but reads work */
    REDIS_ERROR_PROTOCOL,  /* as for a word over its limit; the server reads no further */
    REDIS_ERROR_TRY_AGAIN,
    REDIS_ERROR_DEMOTED,
    REDIS_ERROR_NO_SCRIPT,
    REDIS_ERROR_UNSTAGED,
    REDIS_ERROR_CROSS_SLOT,
    REDIS_ERROR_MOVED,
    REDIS_ERROR_ASK
};

enum redis_error redis_error_kind(const redisReply *reply);

/* An error's text, fit for the log. Any other reply is called unexpected. */
struct slice redis_error_text(const redisReply *reply);
