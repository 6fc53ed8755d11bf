/* This file reads and writes whole files, so that a failure never leaves half of one behind. */
#include "compiler/base/file_io.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *refuse_kind(const struct stat *status)
{
    if (S_ISDIR(status->st_mode))
        return "it is a directory";
    return S_ISREG(status->st_mode) ? NULL : "it is not a regular file";
}

static const char *read_open_file(struct arena *arena, int descriptor, size_t limit,
                                  struct file *file)
{
    if (fstat(descriptor, &file->status) != 0)
        return strerror(errno);
    if (!S_ISREG(file->status.st_mode))
        return refuse_kind(&file->status);
    const size_t size = (size_t)file->status.st_size;
    if (size > limit)
        return arena_format(arena, "it is larger than the limit of %zu MiB", limit >> 20);

    char *bytes = arena_alloc(arena, size + 1, 1);
    file->bytes = bytes;
    for (file->size = 0; file->size <= size;) {
        const ssize_t count = read(descriptor, bytes + file->size, size + 1 - file->size);
        if (count < 0)
            return strerror(errno);
        if (count == 0)
            break;
        file->size += (size_t)count;
    }
    return file->size == size ? NULL : "its size changed while it was read";
}

const char *file_read(struct arena *arena, const char *path, size_t limit, struct file *file)
{
    /* Opening a device can have effects, so the path is checked as well as the descriptor. */
    if (stat(path, &file->status) == 0 && !S_ISREG(file->status.st_mode))
        return refuse_kind(&file->status);
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return strerror(errno);
    const char *fault = read_open_file(arena, descriptor, limit, file);
    close(descriptor);
    return fault;
}

const char *file_write_all(int descriptor, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t count = write(descriptor, (const char *)bytes + done, size - done);
        if (count < 0)
            return strerror(errno);
        done += (size_t)count;
    }
    return NULL;
}

static const char *write_in_place(const char *path, const void *bytes, size_t size)
{
    const int descriptor = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    if (descriptor < 0)
        return strerror(errno);
    const char *fault = file_write_all(descriptor, bytes, size);
    close(descriptor);
    return fault;
}

/* Gives the new file the old one's mode, and its owner if the caller has the right to. */
static bool take_over(int descriptor, const struct stat *old)
{
    if (old == NULL) {
        const mode_t mask = umask(0);
        umask(mask);
        return fchmod(descriptor, 0666 & ~mask) == 0;
    }
    if (fchown(descriptor, old->st_uid, old->st_gid) != 0 && errno != EPERM && errno != EINVAL)
        return false;
    return fchmod(descriptor, old->st_mode & 0777) == 0;
}

const char *file_replace(struct arena *arena, const char *path, const void *bytes, size_t size)
{
    struct stat old;
    const bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return write_in_place(path, bytes, size);
    char target[PATH_MAX];
    if (exists && (path = realpath(path, target)) == NULL)
        return strerror(errno);

    char *temporary = arena_format(arena, "%s.XXXXXX", path);
    const int descriptor = mkostemp(temporary, O_CLOEXEC);
    if (descriptor < 0)
        return strerror(errno);
    const char *fault = file_write_all(descriptor, bytes, size);
    if (fault == NULL && (!take_over(descriptor, exists ? &old : NULL) || fsync(descriptor) != 0 ||
                          rename(temporary, path) != 0))
        fault = strerror(errno);
    close(descriptor);
    if (fault != NULL)
        unlink(temporary);
    return fault;
}

const char *file_create(const char *path, const char *text)
{
    const int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0)
        return errno == EEXIST ? "it exists; delete it, or name another file with `-o`"
                               : strerror(errno);
    const char *fault = file_write_all(file, text, strlen(text));
    if (close(file) < 0 && fault == NULL)
        fault = strerror(errno);
    if (fault != NULL)
        (void)unlink(path);
    return fault;
}

bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}
