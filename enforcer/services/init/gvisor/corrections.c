/* This file lists the calls that the inner init corrects, and works out a plain run's answer. */
#include "enforcer/services/init/gvisor/corrections.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/host/caller.h"

enum {
    NONE = -1
};

const struct correction corrections[] = {
    {SYS_statx, WITHOUT_AUTOMOUNT, 0, 1, 2},
    {SYS_newfstatat, WITHOUT_AUTOMOUNT, 0, 1, 3},
    {SYS_truncate, CHANGES_ATTRIBUTES, NONE, 0, NONE},
    {SYS_fchmod, CHANGES_ATTRIBUTES, 0, NONE, NONE},
    {SYS_fchmodat, CHANGES_ATTRIBUTES, 0, 1, NONE},
    {SYS_utimensat, CHANGES_ATTRIBUTES, 0, 1, 3},
    {SYS_faccessat, ASKS_FOR_ACCESS, 0, 1, NONE},
    {SYS_faccessat2, ASKS_FOR_ACCESS, 0, 1, 3},
#ifdef SYS_chmod
    {SYS_chmod, CHANGES_ATTRIBUTES, NONE, 0, NONE},
    {SYS_utime, CHANGES_ATTRIBUTES, NONE, 0, NONE},
    {SYS_utimes, CHANGES_ATTRIBUTES, NONE, 0, NONE},
    {SYS_futimesat, CHANGES_ATTRIBUTES, 0, 1, NONE},
    {SYS_access, ASKS_FOR_ACCESS, NONE, 0, NONE},
#endif
};
const size_t correction_count = COUNT_OF(corrections);

struct stop_condition correction_condition(const struct correction *correction)
{
    if (correction->kind == WITHOUT_AUTOMOUNT)
        return (struct stop_condition){AT_NO_AUTOMOUNT, correction->flags};
    return (struct stop_condition){correction->kind == ASKS_FOR_ACCESS ? W_OK | X_OK : 0,
                                   correction->path + 1};
}

/* Returns -1 where the call is about to fail anyway. A null path names the descriptor itself. */
static int open_subject(const struct correction *correction, const struct seccomp_notif *call)
{
    const __u64 *arguments = call->data.args;
    const pid_t caller = (pid_t)call->pid;
    const bool has_path = correction->path != NONE && arguments[correction->path] != 0;
    FREEING char *const path =
        has_path ? caller_read_text(caller, arguments[correction->path]) : format_text("%s", "");
    const bool follows =
        correction->flags == NONE || !(arguments[correction->flags] & AT_SYMLINK_NOFOLLOW);
    const int directory =
        correction->directory == NONE ? AT_FDCWD : (int)arguments[correction->directory];
    return path == NULL ? -1 : caller_open(caller, directory, path, follows);
}

static int error_of_mount(const struct view *view, const struct correction *correction,
                          const struct seccomp_notif *call)
{
    CLOSING const int file = open_subject(correction, call);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0)
        return 0;
    FREEING char *const handle = format_text("fd/%d", file);
    FREEING char *const path = caller_link(getpid(), handle);
    if (path[0] != '/' || path_within(path, "/proc") || status.st_nlink == 0)
        return 0;
    const struct path_verdict verdict = match_path(&view->grants, path);
    const uint64_t wanted =
        correction->kind == ASKS_FOR_ACCESS ? call->data.args[correction->path + 1] : W_OK;
    if ((wanted & X_OK) && S_ISREG(status.st_mode) && verdict.readable && !verdict.mappable)
        return EACCES;
    const bool is_in_a_tree = verdict.tree != NULL || S_ISDIR(status.st_mode);
    /* What appears at a protected path that was missing has no mount, and is quarantined later. */
    const bool is_uncovered = verdict.protect != NULL && verdict.protect->mode == 0;
    return (wanted & W_OK) && is_in_a_tree && !verdict.writable && !is_uncovered ? EROFS : 0;
}

bool correction_answer(struct tracer *tracer, const struct view *view,
                       const struct seccomp_notif *call)
{
    const struct correction *correction = corrections;
    while (correction < corrections + correction_count && correction->number != call->data.nr)
        correction++;
    if (correction == corrections + correction_count)
        return false;
    const pid_t caller = (pid_t)call->pid;
    if (correction->kind == WITHOUT_AUTOMOUNT) {
        struct seccomp_data replacement = call->data;
        replacement.args[correction->flags] &= ~(uint64_t)AT_NO_AUTOMOUNT;
        tracer_replace(tracer, caller, &replacement);
        return true;
    }
    const int error = error_of_mount(view, correction, call);
    if (error != 0)
        tracer_skip(tracer, caller, error);
    else
        tracer_continue(tracer, caller);
    return true;
}
