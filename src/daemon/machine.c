#include "daemon/machine.h"

#include "base/memory.h"
#include "base/slice.h"

#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SMALL_FILE_SIZE = 4096
};

/* Empty if it cannot be read. */
static struct slice read_small_file(const char *path, char room[SMALL_FILE_SIZE])
{
    FILE *file = fopen(path, "re");
    if (!file)
        return SLICE("");
    size_t size = fread(room, 1, SMALL_FILE_SIZE, file);
    fclose(file);
    return (struct slice){room, size};
}

static struct slice read_cgroup_line(const char *root, struct slice group, const char *name,
                                     char room[SMALL_FILE_SIZE])
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%.*s/%s", root, SLICE_ARGS(group), name);
    struct slice text = read_small_file(path, room);
    return slice_cut(&text, '\n');
}

static size_t quota_of(const char *root, struct slice group, bool version_1)
{
    char room[2][SMALL_FILE_SIZE];
    struct slice quota_text, period_text;
    if (version_1) {
        quota_text = read_cgroup_line(root, group, "cpu.cfs_quota_us", room[0]);
        period_text = read_cgroup_line(root, group, "cpu.cfs_period_us", room[1]);
    } else {
        period_text = read_cgroup_line(root, group, "cpu.max", room[0]);
        quota_text = slice_cut(&period_text, ' ');
    }
    int64_t quota, period;
    if (!slice_to_number(quota_text, &quota) || !slice_to_number(period_text, &period) || !period)
        return SIZE_MAX; /* "max" or -1 */
    return (size_t)((quota - 1) / period + 1);
}

/* Each line is "ID:CONTROLLERS:/GROUP", with no controllers under cgroup v2. */
size_t machine_cpu_quota(const char *membership, const char *cgroup_root)
{
    char room[SMALL_FILE_SIZE], root[PATH_MAX / 2];
    size_t cpus = SIZE_MAX;
    for (struct slice lines = read_small_file(membership, room); lines.size;) {
        struct slice group = slice_cut(&lines, '\n');
        slice_cut(&group, ':');
        struct slice controllers = slice_cut(&group, ':');
        snprintf(root, sizeof root, "%s/%.*s", cgroup_root, SLICE_ARGS(controllers));
        for (size_t size = 0; size <= group.size; size++) {
            if (size < group.size && group.data[size] != '/')
                continue;
            size_t quota = quota_of(root, slice_first(group, size), controllers.size > 0);
            cpus = MIN(cpus, quota);
        }
    }
    return cpus;
}

size_t machine_cpus(void)
{
    cpu_set_t allowed;
    long cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                    : sysconf(_SC_NPROCESSORS_ONLN);
    size_t quota = machine_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup");
    return MIN((size_t)cpus, quota);
}

int64_t machine_raise_file_limit(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    return (int64_t)MIN(limit.rlim_cur, INT_MAX);
}

bool machine_make_directory(const char *path, struct error *error)
{
    char *part = memory_check(strdup(path));
    bool made = true;
    for (size_t size = 1; made && size <= strlen(path); size++) {
        if (path[size] && path[size] != '/')
            continue;
        part[size] = '\0';
        if (mkdir(part, 0700) != 0 && errno != EEXIST)
            made = error_set(error, "cannot create %s: %s", part, strerror(errno));
        part[size] = path[size];
    }
    free(part);
    return made;
}
