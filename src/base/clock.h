#pragma once

#include <stdint.h>

/* Monotonic and cheap, but only as fine as the kernel's tick. For deadlines. */
int64_t clock_ms(void);

/* Monotonic and precise. For measuring. */
int64_t clock_us(void);

/* Since 1970. */
int64_t clock_wall_ms(void);

enum {
    CLOCK_TEXT_SIZE = sizeof "2027-01-02T03:04:05.678Z"
};

/* RFC 3339, in UTC. Returns `text`. */
const char *clock_format(int64_t wall_ms, char text[CLOCK_TEXT_SIZE]);
