/* One request, from its head to its last consequence, between a client's stream and an upstream's.
 * The worker owns it: a client that leaves only sets `client` to null.
 *
 * exchange.c shows the steps and the moves between them. Each step has a file, whose header holds
 * its state, and a *_begin() that makes the move to it. */
#pragma once

#include "base/text.h"
#include "base/timer.h"
#include "claims/twins.h"
#include "proxy/abandoned.h"
#include "proxy/auth.h"
#include "proxy/claim.h"
#include "proxy/generation.h"
#include "proxy/identify.h"
#include "proxy/pass.h"
#include "proxy/question.h"
#include "proxy/record.h"
#include "proxy/replay.h"
#include "proxy/report.h"
#include "proxy/run.h"
#include "proxy/send.h"
#include "proxy/settle.h"
#include "proxy/shadow.h"
#include "proxy/upload.h"

/* What one worker's exchanges share. */
struct exchanges {
    struct loop *loop;
    struct claims *claims, *previous_claims; /* the same, except during a move between stores */
    struct generation *generation;           /* for new ones */
    struct list all;                         /* but for shadows */
    struct shadows shadows;
    struct abandoned_list abandoned;
    struct askers askers;
    int looks_left;                                    /* see identify.c */
    void (*on_none_left)(struct exchanges *exchanges); /* optional */
};

/* How a request is handled. How it ended is its outcome, which is only reported. */
enum mode {
    MODE_PASS, /* unguarded */
    MODE_GUARD,
    MODE_BYPASS /* it was to be guarded, but the store failed and `on_store_error` is pass */
};

enum step {
    STEP_START,
    STEP_UPLOAD,
    STEP_IDENTIFY,
    STEP_AUTH,
    STEP_CLAIM,
    STEP_SETTLE,
    STEP_RUN,
    STEP_RECORD,
    STEP_REPLAY,
    STEP_SEND,
    STEP_PASS,
    STEP_DONE,
    STEP_COUNT
};

struct exchange {
    struct exchanges *exchanges;
    struct list link;
    struct arena arena;
    struct budget_hold request_head, response_head; /* 0 for a head of usual size */
    struct task disposal;

    enum mode mode;
    enum step step;
    struct timer timer;               /* the step's: a move stops it */
    struct stream *client, *upstream; /* each null while it is not held */

    /* Fixed at the start. */
    struct generation *generation;
    const struct route *route;
    const struct policy *policy;
    struct request request;
    struct slice normal_path, request_id;
    struct token attempt;
    bool is_grpc;
    struct exchange *shadow;         /* of a request that is observed */
    struct observation *observation; /* null unless this is a shadow */

    /* Each is written by its own file. */
    struct upload upload;
    struct identify identify;
    struct auth auth;
    struct claiming claiming;
    struct twins claims;
    struct settle settle;
    struct question question;
    struct run run;
    struct recording recording;
    struct replay replay;
    struct send send;
    struct pass pass;
    struct abandoned abandoned;
    struct report report;
};

void exchange_begin(struct exchanges *exchanges, struct stream *client,
                    const struct request *request);

/* Another at its start, for the same request, in no list and without a client. */
struct exchange *exchange_copy(const struct exchange *original);

/* Aborts the daemon on a move that is not in the table. */
void exchange_move(struct exchange *exchange, enum step step);

/* Lets go of the upstream, and reports. The memory lasts until the current callback returns. */
void exchange_end(struct exchange *exchange);

/* The last of exchange_end(), which a shadow puts off until its real exchange has ended too. */
void exchange_retire(struct exchange *exchange);

/* For one without a client: ends it as soon as its step allows. */
void exchange_give_up(struct exchange *exchange, const char *cause);

/* From here on, the current step hears what the client does. */
void exchange_accept_client(struct exchange *exchange);

void exchange_abort_upstream(struct exchange *exchange);

void exchange_set_timer(struct exchange *exchange, int64_t delay_ms,
                        void (*expire)(struct timer *timer));

/* Each finds room for a head, if that is large. The first refuses the request if there is none. */
bool exchange_hold_request_head(struct exchange *exchange);
bool exchange_hold_response_head(struct exchange *exchange, const struct response *response);

/* Its memory without any body, and without a head that has its own hold. */
size_t exchange_size(const struct exchange *exchange);

static inline const struct upstream_settings *exchange_upstream(const struct exchange *exchange)
{
    return &exchange->generation->config->upstreams[exchange->route->upstream];
}

static inline struct pool *exchange_pool(const struct exchange *exchange)
{
    return exchange->generation->pools[exchange->route->upstream];
}

static inline bool exchange_trusts_peer(const struct exchange *exchange)
{
    return peer_is_trusted(&exchange->request.peer, &exchange->generation->config->trusted_proxies);
}
