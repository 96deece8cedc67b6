#include "base/clock.h"

#include <string.h>
#include <time.h>

static int64_t microseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t clock_ms(void)
{
    return microseconds(CLOCK_MONOTONIC_COARSE) / 1000;
}

int64_t clock_us(void)
{
    return microseconds(CLOCK_MONOTONIC);
}

int64_t clock_wall_ms(void)
{
    return microseconds(CLOCK_REALTIME) / 1000;
}

const char *clock_format(int64_t wall_ms, char text[CLOCK_TEXT_SIZE])
{
    /* Every access line asks, and strftime() costs more than the rest of the line. */
    static thread_local time_t cached_second = -1;
    static thread_local char cached[CLOCK_TEXT_SIZE];

    time_t second = wall_ms / 1000;
    if (second != cached_second) {
        struct tm parts;
        if (!gmtime_r(&second, &parts) || !strftime(cached, sizeof cached, "%FT%T.000Z", &parts))
            memcpy(cached, "9999-12-31T23:59:59.000Z", sizeof cached);
        cached_second = second;
    }
    memcpy(text, cached, sizeof cached);
    for (int64_t rest = wall_ms % 1000, at = CLOCK_TEXT_SIZE - 3; rest > 0; rest /= 10)
        text[at--] = (char)('0' + rest % 10);
    return text;
}
