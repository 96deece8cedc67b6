/* What every fuzz target shares. Each defines fuzz(), which aborts if a property fails. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(property) ((property) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #property))

[[noreturn]] static inline void fuzz_fail(const char *file, int line, const char *property)
{
    fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, property);
    abort();
}

/* Moves what was built into the arena. */
static inline struct slice fuzz_keep(struct buffer *built, struct arena *arena)
{
    struct slice kept = arena_copy(arena, buffer_slice(built));
    buffer_free(built);
    return kept;
}

static inline struct slice fuzz_join(struct slice a, struct slice b, struct slice c,
                                     struct arena *arena)
{
    struct buffer joined = {};
    buffer_add(&joined, a);
    buffer_add(&joined, b);
    buffer_add(&joined, c);
    return fuzz_keep(&joined, arena);
}

static inline bool fuzz_holds(struct slice text, char byte)
{
    return text.size && memchr(text.data, byte, text.size);
}

/* The arena is freed after each input. */
static void fuzz(struct slice input, struct arena *arena);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* NOLINTNEXTLINE(misc-definitions-in-headers): each target is a program of its own */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {};
    fuzz((struct slice){(const char *)data, size}, &arena);
    arena_free(&arena);
    return 0;
}
