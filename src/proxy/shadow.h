/* Observe mode. The real exchange only passes its request on. It feeds a shadow: a second exchange,
 * without a client, that takes the steps of a guarded one. Where that would run the request, it
 * waits for the real one's result, and records it without the response. Once both have ended, the
 * shadow writes the access line. Nothing in a shadow ever acts on its real exchange. */
#pragma once

#include "base/list.h"
#include "engine/record.h"
#include "proxy/run.h"

/* One worker's. */
struct shadows {
    struct list all;
    size_t lingering; /* those whose real exchange has ended */
};

/* What only a shadow has. */
struct observation {
    struct exchange *real; /* null once that has ended */
    size_t held;           /* of the shadows' memory */
    bool has_unguarded_method;
    bool has_timed_out;
    int64_t arrived_ms, answered_ms; /* the ends of request and response, by the wall clock */

    /* From the real exchange's report. */
    int status;
    const char *code;
    struct slice grpc_status;
};

/* What the real exchange tells. Each does nothing unless it has a shadow. */
void shadow_on_request_data(struct exchange *real, struct slice piece);
void shadow_on_request_end(struct exchange *real, const struct headers *trailers);
void shadow_on_response_head(struct exchange *real, const struct response *response, bool has_body);
void shadow_on_response_data(struct exchange *real, size_t size);
void shadow_on_response_end(struct exchange *real, const struct headers *trailers);
void shadow_on_failure(struct exchange *real, enum run_end end);
void shadow_on_timeout(struct exchange *real);

/* Gives `real` a shadow, if its route observes such a request. */
void shadow_begin(struct exchange *real);

/* In place of a step's own work. */
void shadow_run(struct exchange *shadow);
void shadow_replay(struct exchange *shadow, const struct record *record);

/* From exchange_end(). The later of the two reports. */
void shadow_on_real_end(struct exchange *real);
void shadow_on_own_end(struct exchange *shadow);

/* After every real exchange has ended. */
void shadows_stop(struct shadows *shadows);
