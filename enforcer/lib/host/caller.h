/*
 * This module reads from a process that waits in a system call. Another thread may change what was
 * read. Init calls it with the workload's rights, and `ambit learn` with its user's.
 */
#pragma once

#include <sys/stat.h>

#include "enforcer/lib/base/launch.h"

/* A file as the caller would reach it. */
struct program {
    char *path; /* free of symlinks; owned */
    struct stat status;
    char head[256];  /* its first bytes, then a NUL */
    bool unreadable; /* the kernel can read `head`, and init cannot */
};

bool caller_read(pid_t caller, uint64_t address, void *bytes, size_t size);
bool caller_write(pid_t caller, uint64_t address, const void *bytes, size_t size);

/* These return NULL if the memory cannot be read. The result is one block, for `free`. */
char *caller_read_text(pid_t caller, uint64_t address);
const char **caller_read_words(pid_t caller, uint64_t address);

/* Returns false with errno set: to EPERM where init cannot tell what the path means. */
bool caller_find(pid_t caller, int directory, const char *path, struct program *program);

/* Opens a path with O_PATH as the caller's `openat` would. An empty one means `directory` itself.
 */
int caller_open(pid_t caller, int directory, const char *path, bool follow);

/* A copy of one of the caller's descriptors, or -1. */
int caller_descriptor(pid_t caller, int descriptor);

/* False if the caller has changed its root or its mounts, so that a path means something else. */
bool caller_shares_root(pid_t caller);

/* Where its link in /proc leads, such as "cwd" or "exe"; else "". The result is for `free`. */
char *caller_link(pid_t caller, const char *name);
