/*
 * This file changes a mode for the workload where that is harmless, and refuses the other setuid
 * and setgid modes. Init calls it with the workload's user and no capability.
 */
#include "enforcer/services/init/intercept/setid.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/host/caller.h"
#include "enforcer/lib/host/file_calls.h"
#include "enforcer/services/common/packet.h"
#include "enforcer/services/plan/kernel_files.h"

enum {
    NONE = -1
};

/* Each field is the position of that argument. */
static const struct mode_call {
    int number;
    int directory;
    int path;
    int mode; /* NONE where the call makes a file, which init cannot do in the caller's place */
    int flags;
} mode_calls[] = {
    {SYS_fchmod, 0, NONE, 1, NONE},   {SYS_fchmodat, 0, 1, 2, NONE},
    {NUMBER_FCHMODAT2, 0, 1, 2, 3},   {SYS_openat, 0, 1, NONE, NONE},
    {SYS_mknodat, 0, 1, NONE, NONE},
#ifdef SYS_chmod
    {SYS_chmod, NONE, 0, 1, NONE},    {SYS_open, NONE, 0, NONE, NONE},
    {SYS_creat, NONE, 0, NONE, NONE}, {SYS_mknod, NONE, 0, NONE, NONE},
#endif
};

/* The device is compared too, since a descriptor from outside can have the same path. */
static bool is_scratch(const struct view *view, const char *handle, const struct stat *file)
{
    char path[PATH_MAX] = "";
    struct stat tree;
    if (readlink(handle, path, sizeof(path) - 1) < 0)
        return false;
    const struct path_verdict verdict = match_path(&view->grants, path);
    return verdict.tree != NULL && verdict.tree->entry.kind == PATH_SCRATCH &&
           stat(verdict.tree->path, &tree) == 0 && tree.st_dev == file->st_dev;
}

/* Init has the workload's user and mounts, so the kernel's answer is the caller's own. */
static int change_mode(const struct sandbox *sandbox, const struct seccomp_notif *call,
                       const struct mode_call *known, const char *path, bool *harmful)
{
    const __u64 *arguments = call->data.args;
    const int flags = known->flags == NONE ? 0 : (int)arguments[known->flags];
    if (flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
        return EINVAL;
    if (*path == '\0' && known->path != NONE && !(flags & AT_EMPTY_PATH))
        return ENOENT;
    const int directory = known->directory == NONE ? AT_FDCWD : (int)arguments[known->directory];
    CLOSING const int file =
        caller_open((pid_t)call->pid, directory, path, !(flags & AT_SYMLINK_NOFOLLOW));
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0)
        return errno;
    if (S_ISLNK(status.st_mode))
        return EOPNOTSUPP;
    FREEING char *const handle = format_text("/proc/self/fd/%d", file);
    *harmful = !S_ISDIR(status.st_mode) && !is_scratch(&sandbox->plan->view, handle, &status);
    if (*harmful)
        return EPERM;
    return chmod(handle, (mode_t)arguments[known->mode] & 07777) < 0 ? errno : 0;
}

int setid_answer(const struct sandbox *sandbox, const struct seccomp_notif *call)
{
    const pid_t caller = (pid_t)call->pid;
    const struct mode_call *known = mode_calls;
    while (known < mode_calls + COUNT_OF(mode_calls) && known->number != call->data.nr)
        known++;
    if (known == mode_calls + COUNT_OF(mode_calls))
        return EPERM;
    FREEING char *const path = known->path == NONE
                                   ? format_text("%s", "")
                                   : caller_read_text(caller, call->data.args[known->path]);
    /* gVisor's file server is refused every such mode, and gVisor would not say so. */
    bool harmful = known->mode == NONE || path == NULL || runs_in_gvisor(sandbox->launch) ||
                   !caller_shares_root(caller);
    const int error = harmful ? EPERM : change_mode(sandbox, call, known, path, &harmful);
    const struct event event = {.kind = EVENT_WRITE, .cause = CAUSE_SETID, .pid = caller};
    if (harmful)
        packet_report(sandbox->events, event, path == NULL || *path == '\0' ? "an open file" : path,
                      "");
    return error;
}
