/* What operators see of each request: a count and an access line. Nothing here steers it. */
#pragma once

#include "engine/outcome.h"
#include "engine/record.h"
#include "http/stream.h"
#include "store/store.h"

struct exchange;
struct generation;

struct report {
    int64_t started_us;
    int64_t ended_us; /* 0 unless that was before the report */
    enum outcome outcome;
    enum outcome would; /* for OUTCOME_OBSERVED */
    int status;
    const char *code;
    const char *cause;        /* of the outcome */
    const char *client_cause; /* why the client left; it never hides the other */
    struct slice attempt, differs, grpc_status;
    struct slice key_like;
    const char *auth, *verdict; /* what auth_url and settle_url said */
    bool may_settle;            /* an unknown outcome is one that settle_url can settle */
    bool is_written;
};

void report_cause(struct exchange *exchange, const char *cause);
void report_client_failure(struct exchange *exchange, const struct stream_failure *failure);

/* Its own once it is sent, or that of the record that it met. Returns it in hexadecimal. */
struct slice report_attempt(struct exchange *exchange, const struct token *attempt);

/* Empty until the request has an identity. */
struct slice report_record_id(const struct exchange *exchange, char hex[2 * STORE_ID_SIZE]);

/* The request id, as its access line has it. */
struct slice report_request_id(const struct exchange *exchange);

/* The request id, cut for a message. */
struct slice report_short_id(const struct exchange *exchange);

/* Counts the request and writes its access line, the first time it is called. */
void report_exchange(struct exchange *exchange);

/* Logs a key that became unknown, or whose response came after its 504. */
void report_settlement(const struct exchange *exchange);

/* For a gRPC call: notes the status, if these lines have it. */
void report_grpc_status(struct exchange *exchange, const struct headers *lines);

/* Logs a key that `settle_url` has settled. */
void report_verdict(const struct exchange *exchange, enum settlement settlement);

void report_refused_head(const struct generation *generation, int status, const char *code);
