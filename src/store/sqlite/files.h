/* Whether the files that SQLite has open are still those that the next start would open. SQLite
 * itself goes on writing to a file that has lost its name. */
#pragma once

#include <sys/types.h>
#include <time.h>

struct watched_file {
    const char *path; /* borrowed */
    dev_t device;
    ino_t inode;
    off_t size;               /* as last seen */
    struct timespec modified; /* as last accepted */
    bool rests;               /* SQLite writes it only before file_accept_change() */
};

enum file_state {
    FILE_IN_PLACE,
    FILE_GONE, /* removed, moved or replaced; the open one is whole */
    FILE_CUT   /* someone else has made it shorter, or written over it */
};

/* Sets errno if it fails. */
bool file_watch(struct watched_file *file, const char *path);

enum file_state file_check(struct watched_file *file);

/* After SQLite itself may have written it, or made it shorter. Also before file_watch(). */
void file_accept_change(struct watched_file *file);
