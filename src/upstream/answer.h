/* Between the two halves of an attempt. */
#pragma once

#include "upstream/attempt.h"

/* The `on_data` of an attempt's connection. */
size_t answer_read(void *owner, struct slice input);

void attempt_note_progress(struct attempt *attempt);
/* Tries another connection if that can run nothing twice, and finishes otherwise. */
void attempt_lose_link(struct attempt *attempt, const char *why);
void attempt_finish(struct attempt *attempt, enum attempt_end end, const char *why);
