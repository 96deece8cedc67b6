#pragma once

#include <stddef.h>
#include <stdint.h>

/* Unpredictable bytes, a few dozen at most. */
void random_fill(uint8_t *bytes, size_t size);
