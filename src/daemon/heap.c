#include "daemon/heap.h"

#include <malloc.h>

enum {
    HELPER_HEAPS = 2,
    LEAST_KEPT = 256 * 1024,
    MOST_KEPT = 32 * 1024 * 1024,
    TRIM_INTERVAL_MS = 5000
};

#ifdef __GLIBC__

/* Each thread has a heap. Together they keep a quarter of `max_buffered`. */
void heap_configure(size_t max_buffered, size_t workers)
{
    size_t share = max_buffered / 4 / (workers + HELPER_HEAPS);
    int kept = share < LEAST_KEPT ? LEAST_KEPT : share > MOST_KEPT ? MOST_KEPT : (int)share;
    mallopt(M_TRIM_THRESHOLD, kept);
    mallopt(M_MMAP_THRESHOLD, kept / 2);
}

static void trim(struct timer *timer)
{
    malloc_trim(0);
    timer_set(timer, TRIM_INTERVAL_MS);
}

#else /* musl has no such settings, and returns freed memory at once. */

void heap_configure(size_t, size_t)
{
}

static void trim(struct timer *)
{
}

#endif

void heap_start_trimming(struct timer *timer, struct loop *loop)
{
    timer_init(timer, loop, trim);
    timer_set(timer, TRIM_INTERVAL_MS);
}
