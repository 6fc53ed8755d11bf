/*
 * This file checks a stopped `openat2`, and works out the `openat` that replaces it. Init calls it
 * with the workload's user and no capability.
 */
#include "enforcer/services/init/intercept/openat2.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/host/caller.h"
#include "enforcer/services/init/intercept/registers.h"

enum {
    LARGEST_HOW = 4096,
    RED_ZONE = 128,
    /* Every runtime keeps this much free beneath the stack pointer, Go's small stacks included. */
    SPARE_STACK = 512
};

static int open_how(int base, const char *path, const void *how, size_t size)
{
    return (int)syscall(SYS_openat2, base, path, how, size);
}

/* The kernel checks the flags before it looks at the descriptor, so nothing is opened here. */
static int read_how(const struct seccomp_notif *call, struct open_how *how)
{
    uint8_t bytes[LARGEST_HOW];
    const uint64_t size = call->data.args[3];
    if (size < sizeof(*how) || size > sizeof(bytes))
        return size < sizeof(*how) ? EINVAL : E2BIG;
    if (!caller_read((pid_t)call->pid, call->data.args[2], bytes, size))
        return errno == EPERM ? ENOSYS : EFAULT;
    if (open_how(-1, "name", bytes, size) < 0 && errno != EBADF)
        return errno;
    memcpy(how, bytes, sizeof(*how));
    return how->flags > UINT32_MAX ? EINVAL : 0;
}

static int look_up(int base, const char *path, const struct open_how *how)
{
    const bool follows =
        !(how->flags & O_NOFOLLOW) && (how->flags & (O_CREAT | O_EXCL)) != (O_CREAT | O_EXCL);
    const struct open_how lookup = {.flags = O_PATH | O_CLOEXEC | (follows ? 0 : O_NOFOLLOW),
                                    .resolve = how->resolve};
    return open_how(base, path, &lookup, sizeof(lookup));
}

/* Under RESOLVE_IN_ROOT the path means something else to `openat`, which gets the real one. */
static int pass_real_path(pid_t caller, int found, const char *name,
                          struct seccomp_data *replacement)
{
    char real[PATH_MAX] = "";
    registers values;
    FREEING char *const handle = format_text("/proc/self/fd/%d", found);
    if (readlink(handle, real, sizeof(real) - 1) < 0 || !registers_read(caller, &values))
        return ENOSYS;
    FREEING char *const path = format_text("%s%s%s", real, *name == '\0' ? "" : "/", name);
    const size_t size = strlen(path) + 1;
    replacement->args[1] = register_stack(&values) - RED_ZONE - size;
    replacement->args[2] |= O_NOFOLLOW;
    return size <= SPARE_STACK && caller_write(caller, replacement->args[1], path, size) ? 0
                                                                                         : ENOSYS;
}

static int pass_new_path(pid_t caller, int base, char *path, const struct open_how *how,
                         struct seccomp_data *replacement)
{
    char *slash = strrchr(path, '/');
    FREEING char *const name = format_text("%s", slash == NULL ? path : slash + 1);
    if (slash != NULL)
        slash[1] = '\0';
    CLOSING const int parent =
        look_up(base, slash == NULL ? "." : path, &(struct open_how){.resolve = how->resolve});
    if (parent < 0 || *name == '\0')
        return parent < 0 ? errno : ENOENT;
    return pass_real_path(caller, parent, name, replacement);
}

static int check_resolution(const struct seccomp_notif *call, const struct open_how *how,
                            struct seccomp_data *replacement)
{
    const pid_t caller = (pid_t)call->pid;
    const bool in_root = how->resolve & RESOLVE_IN_ROOT;
    FREEING char *const path = caller_read_text(caller, call->data.args[1]);
    if (path == NULL || !caller_shares_root(caller))
        return path == NULL ? EFAULT : ENOSYS;
    const int directory = *path == '/' && !in_root ? AT_FDCWD : (int)call->data.args[0];
    CLOSING const int base = caller_open(caller, directory, "", true);
    if (base < 0)
        return errno;
    CLOSING const int found = look_up(base, path, how);
    if (found >= 0)
        return in_root ? pass_real_path(caller, found, "", replacement) : 0;
    /* The lookup broke no rule before it came to the missing name. */
    if (errno != ENOENT || !(how->flags & O_CREAT))
        return errno;
    return in_root ? pass_new_path(caller, base, path, how, replacement) : 0;
}

int openat2_translate(const struct seccomp_notif *call, struct seccomp_data *replacement)
{
    struct open_how how = {0};
    const int error = read_how(call, &how);
    *replacement = call->data;
    replacement->nr = SYS_openat;
    replacement->args[2] = how.flags;
    replacement->args[3] = how.mode;
    return error != 0 || how.resolve == 0 ? error : check_resolution(call, &how, replacement);
}
