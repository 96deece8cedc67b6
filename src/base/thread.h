#pragma once

#include <pthread.h>

/* Starts a thread with every signal blocked. `name` shows in top(1); at most 15 bytes. */
pthread_t thread_start(const char *name, void *(*run)(void *argument), void *argument);

/* For a condition whose pthread_cond_timedwait() deadlines are on CLOCK_MONOTONIC. */
void thread_cond_init(pthread_cond_t *cond);
