/* What a request's head must satisfy in any protocol, and how it is refused. */
#pragma once

#include "front/internal.h"

/* All static text. A status of 0 refuses nothing. */
struct refusal {
    int status;
    const char *code, *title, *cause;
};

enum {
    REFUSAL_DETAIL_SIZE = 256
};

extern const struct refusal refusal_head_too_large;
extern const struct problem problem_slow_head, problem_slow_body;

struct refusal refusal_malformed(const char *cause);
struct refusal refusal_unsupported(int status, const char *cause);
struct problem refusal_problem(struct refusal refusal, char detail[REFUSAL_DETAIL_SIZE]);

struct refusal check_method(struct slice method);

/* Sets the authority from Host, unless there is one already. */
struct refusal check_host(struct request *request, bool may_be_missing);

/* Reads Expect and TE, from the lines that are not among the request's own. */
struct refusal check_hop_lines(const struct headers *lines, struct request *request,
                               bool *expects_continue);

/* Whether a line is for the front, and so left out of the request's own. */
static inline bool is_hop_line(const struct header *line)
{
    return header_is_hop_by_hop(line->kind) || line->kind == HEADER_EXPECT;
}
