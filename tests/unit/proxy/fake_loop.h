/* Stands in for the clock, timers, deferred tasks and helper threads. Nothing happens until a test
 * says so. All loops are one, so null serves as any. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Runs the deferred tasks. Every fake does this after an event. */
void fake_loop_turn(void);

/* Lets time pass, and expires timers in the order of their deadlines. */
void fake_loop_advance(int64_t duration_ms);

/* Does the oldest job that was meant for a helper thread. False if there is none. */
bool fake_loop_run_job(void);

/* The timers that the loop refers to, cleared ones too. */
size_t fake_loop_timer_count(void);
