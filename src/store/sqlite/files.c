#include "store/sqlite/files.h"

#include <sys/stat.h>

bool file_watch(struct watched_file *file, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    *file = (struct watched_file){path,           status.st_dev,  status.st_ino,
                                  status.st_size, status.st_mtim, file->rests};
    return true;
}

/* No other file can get the inode's number while SQLite has it open. */
static bool is_same(const struct watched_file *a, const struct watched_file *b)
{
    return a->device == b->device && a->inode == b->inode;
}

enum file_state file_check(struct watched_file *file)
{
    struct watched_file now = *file;
    if (!file_watch(&now, file->path) || !is_same(&now, file))
        return FILE_GONE;
    bool was_written = now.modified.tv_sec != file->modified.tv_sec ||
                       now.modified.tv_nsec != file->modified.tv_nsec;
    if (now.size < file->size || (was_written && file->rests))
        return FILE_CUT;
    file->size = now.size;
    return FILE_IN_PLACE;
}

void file_accept_change(struct watched_file *file)
{
    struct watched_file now = *file;
    if (file->path && file_watch(&now, file->path) && is_same(&now, file))
        *file = now;
    else
        file->size = 0;
}
