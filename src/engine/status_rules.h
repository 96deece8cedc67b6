/* What an upstream's answer says of its request's effect. No I/O. */
#pragma once

#include "engine/decide.h"

/* Whether any item of the list matches the answer to `request`. */
bool status_list_matches(const struct status_list *list, const struct request *request,
                         const struct response *response);

/* What its Idempotency-Record says; SETTLEMENT_UNKNOWN if nothing. */
enum settlement response_own_word(const struct response *response);

struct judgement {
    enum settlement settlement;
    bool in_doubt; /* a kept error that may have come before or after the work */
};

/* For an answer that turns out whole. One that is cut off is unknown, whatever its head said. */
struct judgement judge_response(const struct policy *policy, const struct request *request,
                                const struct response *response);

/* The same for a gRPC call, once its trailers have come. */
struct judgement judge_grpc_response(const struct policy *policy, const struct request *request,
                                     const struct response *response, bool has_message);
