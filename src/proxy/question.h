/* A question to the application about the exchange's request. It uses the exchange's upstream
 * stream and timer. */
#pragma once

#include "base/budget.h"
#include "config/config.h"

struct exchange;

struct question_plan {
    const struct question_url *url;
    struct slice method;
    struct headers own_lines;
    bool reads_body; /* so the client's Accept-Encoding is left out */
    size_t largest_body;
    /* Comes once, never inline. `failure` is null if an answer came; its body is then whole,
     * unless it is `too_large`. */
    void (*on_done)(struct exchange *exchange, const char *failure);
};

struct question {
    void (*on_done)(struct exchange *exchange, const char *failure);
    size_t largest_body;
    struct response response;
    struct buffer body;
    struct budget_hold hold;
    bool too_large;
};

void question_ask(struct exchange *exchange, const struct question_plan *plan);

/* Safe to repeat. */
void question_free(struct question *question);
