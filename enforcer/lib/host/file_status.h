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
    uint64_t inode;
    uint64_t size;
    uint64_t mount_id;
    bool is_mount_root;
    struct timespec changed;
    struct timespec born; /* the same as `changed`, where the file system keeps no time of birth */
};

/* Takes the arguments of `fstatat`. Returns -1 with errno set. */
int file_status_at(int directory, const char *path, struct file_status *status, int flags);
