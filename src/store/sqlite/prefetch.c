#include "store/sqlite/prefetch.h"

#include "base/memory.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

/* An interior page of an index. A cell has a child's number, four bytes of sizes, and an id. */
enum {
    INTERIOR_TYPE = 2,
    CELL_COUNT_AT = 3,
    LAST_CHILD_AT = 8,
    CELL_OFFSETS_AT = 12,
    ID_IN_CELL = 8,
    MAX_DEPTH = 20 /* SQLite's own limit */
};

void prefetch_open(struct prefetch *prefetch, const char *path, uint32_t root, size_t page_size)
{
    *prefetch = (struct prefetch){.fd = open(path, O_RDONLY | O_CLOEXEC),
                                  .root = root,
                                  .page_size = page_size,
                                  .page = memory_alloc(page_size)};
}

void prefetch_close(struct prefetch *prefetch)
{
    if (prefetch->page && prefetch->fd >= 0)
        close(prefetch->fd);
    free(prefetch->page);
}

void prefetch_decide(struct prefetch *prefetch)
{
    struct rusage usage = {};
    getrusage(RUSAGE_THREAD, &usage);
    prefetch->is_wanted = usage.ru_inblock != prefetch->blocks_read;
    prefetch->blocks_read = usage.ru_inblock;
    prefetch->depth = 0;
}

static uint32_t read_big_endian(const uint8_t *bytes, size_t size)
{
    uint32_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | bytes[i];
    return number;
}

static off_t offset_of(const struct prefetch *prefetch, uint32_t number)
{
    return ((off_t)number - 1) * (off_t)prefetch->page_size;
}

/* The page below this one on the way to the id. 0 for a leaf, and for what makes no sense. */
static uint32_t child_of(struct prefetch *prefetch, uint32_t number, const struct store_id *id)
{
    uint8_t *page = prefetch->page;
    size_t size = prefetch->page_size;
    if (pread(prefetch->fd, page, size, offset_of(prefetch, number)) != (ssize_t)size ||
        page[0] != INTERIOR_TYPE)
        return 0;
    size_t low = 0, high = read_big_endian(page + CELL_COUNT_AT, 2);
    if (CELL_OFFSETS_AT + 2 * high > size)
        return 0;
    size_t child_at = LAST_CHILD_AT;
    while (low < high) {
        size_t middle = (low + high) / 2;
        size_t cell = read_big_endian(page + CELL_OFFSETS_AT + 2 * middle, 2);
        if (cell + ID_IN_CELL + STORE_ID_SIZE > size)
            return 0;
        if (memcmp(id->bytes, page + cell + ID_IN_CELL, STORE_ID_SIZE) > 0) {
            low = middle + 1;
        } else {
            high = middle;
            child_at = cell;
        }
    }
    return read_big_endian(page + child_at, 4);
}

/* A batch's first id goes all the way down, which tells the others where to stop. */
uint32_t prefetch_id(struct prefetch *prefetch, const struct store_id *id)
{
    if (!prefetch->is_wanted)
        return 0;
    uint32_t number = prefetch->root;
    int depth = 1, last_depth = prefetch->depth ? prefetch->depth : MAX_DEPTH;
    for (uint32_t child; depth < last_depth && (child = child_of(prefetch, number, id)); depth++)
        number = child;
    prefetch->depth = depth;
    posix_fadvise(prefetch->fd, offset_of(prefetch, number), (off_t)prefetch->page_size,
                  POSIX_FADV_WILLNEED);
    return number;
}
