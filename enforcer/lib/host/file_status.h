/*
 * What `statx` tells of a file. musl has no wrapper for that call, or in later releases one whose
 * structure lacks fields and clashes with the kernel's, so only file_status.c sees the kernel's.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

struct file_status {
    uint32_t mode;
    uint32_t owner;
    uint32_t links;
    uint64_t inode;
    uint64_t size;
    uint64_t mount_id;
    bool is_mount_root;
    struct timespec modified;
    struct timespec changed;
    struct timespec born; /* the same as `changed`, where the file system keeps no time of birth */
};

/* Takes the arguments of `fstatat`. Returns -1 with errno set. */
int file_status_at(int directory, const char *path, struct file_status *status, int flags);
/* Returns 1 or 0; or -1 with errno set. */
int file_is_mount_root(int directory, const char *path, int flags);

static inline bool time_is_before(struct timespec first, struct timespec second)
{
    return first.tv_sec != second.tv_sec ? first.tv_sec < second.tv_sec
                                         : first.tv_nsec < second.tv_nsec;
}
