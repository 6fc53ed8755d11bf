/*
 * A number that tells one file from every other, whatever its name. Where the file system gives
 * handles it is made from the file's handle, so it differs when an inode is used again, and
 * fanotify reports the same one.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Follows no symlink; "" is the directory itself. Returns 0 if the file is missing or shut. */
uint64_t file_id_at(int directory, const char *name);

/* `bytes` holds the file system's id and then a `struct file_handle`, as in a fanotify event. */
uint64_t file_id_of_handle(const void *bytes, size_t size);

bool file_id_is_of_handle(uint64_t id);
