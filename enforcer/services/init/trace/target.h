/*
 * This module finds where a path leads for the process that named it, whether or not anything is
 * there. Init calls it with the workload's user and no capability.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

struct target {
    char path[PATH_MAX]; /* absolute; free of symlinks, as far as it exists */
    bool exists;
};

/* `follow` is about the last component. Returns false if the path names no place in the tree. */
bool target_find(pid_t caller, int directory, const char *path, bool follow, struct target *target);
