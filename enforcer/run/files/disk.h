/* Space on disk that has a hard size, and that the kernel gives back when its last user is gone. */
#pragma once

#include <stdint.h>

/*
 * A new ext4 of `size` bytes, as a mount that is not attached anywhere yet. Needs root's rights
 * over files. Returns -1 with errno set, and `*failed` naming the action that failed.
 */
int disk_make(uint64_t size, const char **failed);
