/* What the machine grants this process. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* The CPUs that it may run on, or its cgroup's quota if that is less. */
size_t machine_cpus(void);

/* The tightest quota on the cgroup that `membership` names (as /proc/self/cgroup does) and on those
 * above it, in CPUs rounded up; SIZE_MAX if there is none. */
size_t machine_cpu_quota(const char *membership, const char *cgroup_root);

/* Raises the limit on open files as far as allowed, and returns it. */
int64_t machine_raise_file_limit(void);

/* Creates it and its parents, for this user alone. */
bool machine_make_directory(const char *path, struct error *error);
