/* What an upstream's answer says of its request's effect. No I/O. */
#pragma once

#include "engine/decide.h"

/* Whether any item of the list matches the answer to `request`. */
bool status_list_matches(const struct status_list *list, const struct request *request,
                         const struct response *response);

/* What its Idempotency-Record says; SETTLEMENT_UNKNOWN if nothing. */
enum settlement response_own_word(const struct response *response);

/* For an answer that turns out whole. One that is cut off is unknown, whatever its head said. */
enum settlement decide_settlement(const struct policy *policy, const struct request *request,
                                  const struct response *response);

/* Whether an answer that is kept leaves open if its request took effect. */
bool response_is_in_doubt(const struct response *response);
