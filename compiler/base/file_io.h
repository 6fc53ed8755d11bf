/* These functions read and write whole files. Each function returns NULL, or why it failed. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "compiler/base/arena.h"

struct file {
    const char *bytes; /* in the arena, aligned for any type, and followed by a NUL */
    size_t size;
    struct stat status;
};

/* Takes only a regular file of at most `limit` bytes, so it never waits or reads without end. */
const char *file_read(struct arena *arena, const char *path, size_t limit, struct file *file);

/*
 * Leaves either the old content or the new, whatever happens. Keeps the file's mode and follows a
 * symlink. A device or a pipe is written to, never replaced.
 */
const char *file_replace(struct arena *arena, const char *path, const void *bytes, size_t size);

/* Never replaces a file nor follows a link, and leaves nothing behind if it fails. */
const char *file_create(const char *path, const char *text);

const char *file_write_all(int descriptor, const void *bytes, size_t size);
bool same_file(const struct stat *a, const struct stat *b);
