/*
 * This module caches what the host has at one path. Most of a policy's paths lead through the same
 * few directories. The planner calls it with the caller's right to read files, and `ambit` with its
 * user's.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct lstat_result {
    int error; /* if this is not 0, the other fields are */
    mode_t mode;
    uid_t owner;
    gid_t group;
    const char *target; /* in the pool, for a symlink; else NULL */
};

/* `path` must live as long as the pool. A symlink at its end is not followed. */
struct lstat_result lstat_cached(const char *path);

/*
 * While this is on, a path may be answered as it was last seen. That is safe for a plan, since the
 * core checks each path again as it mounts it.
 */
void lstat_cache_enable(bool on);
