/* Ids are random, so once their index has left the kernel's cache each lookup waits for the disk,
 * and SQLite makes one at a time. This asks the kernel for a whole batch's pages first. It finds
 * them in the file itself (sqlite.org/fileformat2.html), which is behind the log, and a wrong page
 * costs only time. */
#pragma once

#include "store/store.h"

struct prefetch {
    int fd;
    uint32_t root;
    size_t page_size;
    uint8_t *page; /* null until it is open */
    int depth;     /* of the index's leaves; 0 if not known */
    long blocks_read;
    bool is_wanted;
};

/* `root` is the first page of the index of ids. */
void prefetch_open(struct prefetch *prefetch, const char *path, uint32_t root, size_t page_size);

/* Only after SQLite has closed the file: closing any descriptor drops the process's locks on it. */
void prefetch_close(struct prefetch *prefetch);

/* Before a batch. Prefetching is wanted if this thread has read from the disk since the last. */
void prefetch_decide(struct prefetch *prefetch);

/* Returns the number of the page that it asked for, or 0. */
uint32_t prefetch_id(struct prefetch *prefetch, const struct store_id *id);
