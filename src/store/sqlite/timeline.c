#include "store/sqlite/timeline.h"

#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

enum {
    PRECISION_MS = 1000
};

/* A mark is these numbers and the boot's id, with a space after each number. */
enum {
    MARK_TIME,
    MARK_WALL,
    MARK_UPTIME,
    MARK_NUMBERS
};

static int64_t uptime_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Stays empty in a sandbox that hides it. */
static void read_boot_id(char boot[BOOT_ID_SIZE])
{
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (!file)
        return;
    boot[fread(boot, 1, BOOT_ID_SIZE - 1, file)] = '\0';
    fclose(file);
}

/* Leaves the boot's id in `mark`. */
static bool read_mark(struct slice *mark, int64_t numbers[MARK_NUMBERS])
{
    for (int i = 0; i < MARK_NUMBERS; i++) {
        const char *end = mark->size ? memchr(mark->data, ' ', mark->size) : nullptr;
        if (!end)
            return false;
        size_t digits = (size_t)(end - mark->data);
        if (!slice_to_number(slice_first(*mark, digits), &numbers[i]))
            return false;
        *mark = (struct slice){end + 1, mark->size - digits - 1};
    }
    return true;
}

/* Of the ways to tell the time at a start, the earliest wins: a record that is kept too long costs
 * room, but one that expires too soon lets a request run again. */
static int64_t time_at_start(struct slice mark, const char *boot)
{
    int64_t wall_ms = clock_wall_ms(), then[MARK_NUMBERS];
    if (!read_mark(&mark, then))
        return wall_ms;
    /* A clock that was behind at the mark may have been put right since. */
    int64_t passed_ms = wall_ms - MAX(then[MARK_WALL], then[MARK_TIME]);
    if (mark.size && slice_equal(mark, slice_of(boot)))
        passed_ms = MIN(passed_ms, uptime_ms() - then[MARK_UPTIME]);
    return then[MARK_TIME] + MAX(passed_ms, 0);
}

void timeline_start(struct timeline *timeline, struct slice mark)
{
    *timeline = (struct timeline){};
    read_boot_id(timeline->boot);
    timeline->origin_ms = time_at_start(mark, timeline->boot) - clock_us() / 1000;
}

int64_t timeline_now_ms(const struct timeline *timeline)
{
    return timeline->origin_ms + clock_us() / 1000;
}

static int64_t lead_ms(const struct timeline *timeline)
{
    return timeline_now_ms(timeline) - clock_wall_ms();
}

bool timeline_has_stepped(const struct timeline *timeline)
{
    return llabs(lead_ms(timeline) - timeline->marked_lead_ms) > PRECISION_MS;
}

bool timeline_mark_is_old(const struct timeline *timeline)
{
    return timeline_now_ms(timeline) - timeline->marked_ms > PRECISION_MS;
}

struct slice timeline_mark(const struct timeline *timeline, char text[TIMELINE_MARK_SIZE])
{
    snprintf(text, TIMELINE_MARK_SIZE, "%lld %lld %lld %s", (long long)timeline_now_ms(timeline),
             (long long)clock_wall_ms(), (long long)uptime_ms(), timeline->boot);
    return slice_of(text);
}

void timeline_note_saved(struct timeline *timeline)
{
    timeline->marked_ms = timeline_now_ms(timeline);
    timeline->marked_lead_ms = lead_ms(timeline);
}
