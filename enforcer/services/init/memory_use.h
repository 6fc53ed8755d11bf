/*
 * This module estimates the memory that a cgroup could not take back from the workload: anonymous
 * and shared pages, swap, and the files that are kept in memory. Cached files are left out, since a
 * cgroup would drop them before it killed anything. Init calls it with the workload's user and no
 * capability.
 */
#pragma once

#include "enforcer/services/init/init.h"

/* A scratch directory, or a draft that is kept in memory. */
struct memory_mount {
    int root;
    dev_t device;
};

typedef LIST(struct memory_mount) memory_mounts;

/* Call it before the workload can move or lock a directory. They stay open for the whole run. */
memory_mounts memory_mounts_open(const struct sandbox *sandbox);

uint64_t memory_of_files(const memory_mounts *mounts);

/*
 * The share of the process whose thread has the /proc directory `task`, so that a page which
 * several processes map is counted once in their sum. Pages of files on `counted` are left out,
 * which takes longer; it may be NULL.
 */
uint64_t memory_of_process(int task, const memory_mounts *counted);

/* Whether a process runs in the memory of the thread that made it, as it does after `vfork`. */
bool memory_is_borrowed(pid_t process, pid_t parent);
