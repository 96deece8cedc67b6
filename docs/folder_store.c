/* An example store plugin: a file for each record, in 256 subfolders that serve as locks and as a
 * scan's pages. Daemons on one machine can share it. Only a scan removes expired files.
 *
 *     cc -std=gnu23 -shared -fPIC -o folder_store.so folder_store.c
 *     idemproxy --upstream http://127.0.0.1:3000 --store "plugin:$PWD/folder_store.so?$PWD/records"
 */
#include <idemproxy_store.h>

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum {
    SUBFOLDERS = 256,
    NAME_SIZE = 2 * IDEMPROXY_ID_SIZE + 1
};

/* A file holds this, then the value. */
struct header {
    uint8_t id[IDEMPROXY_ID_SIZE];
    int64_t expires_ms;
};

struct record {
    struct header *file; /* allocated */
    struct idemproxy_bytes value;
    int64_t remaining_ms;
};

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Returns the subfolder, locked until it is closed, or -1. */
static int lock_subfolder(DIR *root, unsigned number)
{
    char name[16];
    snprintf(name, sizeof name, "%02x", number);
    if (mkdirat(dirfd(root), name, 0700) == 0 && fsync(dirfd(root)) != 0)
        return -1;
    int folder = openat(dirfd(root), name, O_RDONLY | O_CLOEXEC);
    if (folder < 0 || flock(folder, LOCK_EX) == 0)
        return folder;
    close(folder);
    return -1;
}

/* FOUND, ABSENT or FAILED. */
static enum idemproxy_result read_record(int folder, const char *name, struct record *record)
{
    int file = openat(folder, name, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno == ENOENT ? IDEMPROXY_ABSENT : IDEMPROXY_FAILED;
    off_t size = lseek(file, 0, SEEK_END);
    record->file = size >= (off_t)sizeof(struct header) ? malloc((size_t)size) : nullptr;
    bool whole = record->file && pread(file, record->file, (size_t)size, 0) == size;
    close(file);
    if (!whole)
        return IDEMPROXY_FAILED;
    record->value = (struct idemproxy_bytes){record->file + 1, (size_t)size - sizeof *record->file};
    record->remaining_ms = record->file->expires_ms - now_ms();
    return record->remaining_ms > 0 ? IDEMPROXY_FOUND : IDEMPROXY_ABSENT;
}

/* Nothing has changed before the rename. After it, a failure leaves the outcome open. */
static enum idemproxy_result write_record(int folder, const char *name,
                                          const struct idemproxy_op *op)
{
    struct header header = {.expires_ms = now_ms() + op->ttl_ms};
    memcpy(header.id, op->id, sizeof header.id);
    struct iovec parts[] = {{&header, sizeof header}, {(void *)op->value.data, op->value.size}};

    int file = openat(folder, ".draft", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (file < 0)
        return IDEMPROXY_FAILED;
    bool written =
        writev(file, parts, 2) == (ssize_t)(sizeof header + op->value.size) && fsync(file) == 0;
    close(file);
    if (!written || renameat(folder, ".draft", folder, name) != 0)
        return IDEMPROXY_FAILED;
    return fsync(folder) == 0 ? IDEMPROXY_APPLIED : IDEMPROXY_UNKNOWN;
}

static enum idemproxy_result remove_record(int folder, const char *name,
                                           const struct idemproxy_op *op)
{
    (void)op;
    if (unlinkat(folder, name, 0) != 0)
        return IDEMPROXY_FAILED;
    return fsync(folder) == 0 ? IDEMPROXY_APPLIED : IDEMPROXY_UNKNOWN;
}

typedef enum idemproxy_result change(int folder, const char *name, const struct idemproxy_op *op);

/* Reads the record under its lock, and makes the change that fits what is there, if any. */
static enum idemproxy_result operate(DIR *root, const struct idemproxy_op *op, change *if_free,
                                     change *if_expected, struct idemproxy_reply *reply)
{
    char name[NAME_SIZE];
    for (size_t i = 0; i < IDEMPROXY_ID_SIZE; i++)
        snprintf(name + 2 * i, 3, "%02x", op->id[i]);

    struct record record = {};
    int folder = lock_subfolder(root, op->id[0]);
    enum idemproxy_result result =
        folder < 0 ? IDEMPROXY_FAILED : read_record(folder, name, &record);
    bool expected = result == IDEMPROXY_FOUND && record.value.size >= op->expected.size &&
                    memcmp(record.value.data, op->expected.data, op->expected.size) == 0;
    if (result == IDEMPROXY_ABSENT && if_free)
        result = if_free(folder, name, op);
    else if (expected && if_expected)
        result = if_expected(folder, name, op);
    else if (result == IDEMPROXY_FOUND)
        reply->found(reply, op->id, record.value, record.remaining_ms);

    if (result == IDEMPROXY_FAILED || result == IDEMPROXY_UNKNOWN)
        reply->explain(reply, strerror(errno));
    free(record.file);
    if (folder >= 0)
        close(folder);
    return result;
}

static enum idemproxy_result on_insert(void *root, const struct idemproxy_op *op,
                                       struct idemproxy_reply *reply)
{
    return operate(root, op, write_record, nullptr, reply);
}

static enum idemproxy_result on_swap(void *root, const struct idemproxy_op *op,
                                     struct idemproxy_reply *reply)
{
    return operate(root, op, op->or_absent ? write_record : nullptr, write_record, reply);
}

static enum idemproxy_result on_remove(void *root, const struct idemproxy_op *op,
                                       struct idemproxy_reply *reply)
{
    return operate(root, op, nullptr, remove_record, reply);
}

static enum idemproxy_result on_get(void *root, const struct idemproxy_op *op,
                                    struct idemproxy_reply *reply)
{
    return operate(root, op, nullptr, nullptr, reply);
}

static bool scan_file(int folder, const char *name, struct idemproxy_reply *reply)
{
    struct record record = {};
    enum idemproxy_result result = read_record(folder, name, &record);
    if (result == IDEMPROXY_FOUND)
        reply->found(reply, record.file->id, record.value, record.remaining_ms);
    else if (result == IDEMPROXY_ABSENT)
        unlinkat(folder, name, 0);
    free(record.file);
    return result != IDEMPROXY_FAILED;
}

static enum idemproxy_result on_scan(void *root, char cursor[IDEMPROXY_CURSOR_SIZE],
                                     struct idemproxy_reply *reply)
{
    unsigned number = (unsigned)strtoul(cursor, nullptr, 10) % SUBFOLDERS;
    DIR *folder = fdopendir(lock_subfolder(root, number));
    bool whole = folder != nullptr;
    for (struct dirent *entry; whole && (entry = readdir(folder));)
        whole = entry->d_name[0] == '.' || scan_file(dirfd(folder), entry->d_name, reply);
    if (!whole)
        reply->explain(reply, strerror(errno));
    if (folder)
        closedir(folder);

    cursor[0] = '\0';
    if (number + 1 < SUBFOLDERS)
        snprintf(cursor, IDEMPROXY_CURSOR_SIZE, "%u", number + 1);
    return whole ? IDEMPROXY_APPLIED : IDEMPROXY_FAILED;
}

static void *on_connect(const struct idemproxy_settings *settings, struct idemproxy_reply *reply)
{
    bool exists = mkdir(settings->argument, 0700) == 0 || errno == EEXIST;
    DIR *root = exists ? opendir(settings->argument) : nullptr;
    if (!root)
        reply->explain(reply, *settings->argument ? strerror(errno) : "name a folder after the ?");
    return root;
}

static void on_disconnect(void *root)
{
    closedir(root);
}

const struct idemproxy_store idemproxy_store = {
    .version = IDEMPROXY_STORE_VERSION,
    .connect = on_connect,
    .disconnect = on_disconnect,
    .insert = on_insert,
    .swap = on_swap,
    .remove = on_remove,
    .get = on_get,
    .scan = on_scan,
};
