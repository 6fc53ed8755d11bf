/*
 * This module reads which cgroups this process is in, and finds them where distributions mount
 * them. The planner calls it, and so does any service that explains a spent quota; it only reads.
 */
#pragma once

#include <stdbool.h>

#define CGROUP_MOUNTS "/sys/fs/cgroup"

/* Its line of /proc/self/cgroup for one controller. Both texts are the caller's to free. */
struct own_cgroup {
    char *controllers; /* of the version 1 hierarchy, with commas; "" for version 2 */
    char *directory;   /* it need not exist: a container may have mounted only a part of the tree */
};

/* Version 2 is the answer if no version 1 hierarchy has `controller`. Else both texts are NULL. */
struct own_cgroup own_cgroup_find(const char *controller);
void own_cgroup_free(const struct own_cgroup *cgroup);

/* Shortens `directory` to its parent. Returns false if that lies above CGROUP_MOUNTS. */
bool own_cgroup_climb(char *directory);
