/* This file hashes a file's handle, or else its inode's number and time of birth. */
#include "enforcer/lib/host/file_id.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/host/file_status.h"
#include "enforcer/lib/host/transient_error.h"

enum {
    HANDLE_SIZE = 128,
    HANDLE_ONLY_NAMES = 0x200 /* AT_HANDLE_FID: since Linux 6.5, more file systems give these */
};

/* FNV-1a. The lowest bit is left for the kind of id, and the result is never 0. */
static uint64_t hash(const void *bytes, size_t size)
{
    uint64_t sum = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        sum = (sum ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
    return sum << 2 | 2;
}

uint64_t file_id_of_handle(const void *bytes, size_t size)
{
    return hash(bytes, size) | 1;
}

bool file_id_is_of_handle(uint64_t id)
{
    return id & 1;
}

static uint64_t id_without_handle(int directory, const char *name)
{
    struct file_status status;
    if (is_transient_error(errno) ||
        file_status_at(directory, name, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0) {
        if (is_transient_error(errno))
            fail("cannot identify a file: %m");
        return 0;
    }
    char facts[96];
    const int length = snprintf(facts, sizeof(facts), "%" PRIx64 " %" PRIx64 " %jx %lx",
                                status.inode, status.mount_id, (uintmax_t)status.born.tv_sec,
                                (unsigned long)status.born.tv_nsec);
    return hash(facts, (size_t)length);
}

uint64_t file_id_at(int directory, const char *name)
{
    struct {
        int32_t filesystem[2];
        uint32_t size;
        int32_t type;
        uint8_t bytes[HANDLE_SIZE];
    } handle = {.size = HANDLE_SIZE};
    struct statfs filesystem;
    int mount = 0;
    long result = syscall(SYS_name_to_handle_at, directory, name, &handle.size, &mount,
                          AT_EMPTY_PATH | HANDLE_ONLY_NAMES);
    if (result < 0 && errno == EINVAL)
        result =
            syscall(SYS_name_to_handle_at, directory, name, &handle.size, &mount, AT_EMPTY_PATH);
    if (result < 0 || fstatfs(directory, &filesystem) < 0)
        return id_without_handle(directory, name);
    memcpy(handle.filesystem, &filesystem.f_fsid, sizeof(handle.filesystem));
    return file_id_of_handle(&handle, sizeof(handle) - HANDLE_SIZE + handle.size);
}
