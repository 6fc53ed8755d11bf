#include "enforcer/helper/init/trace/access.h"

#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>

#include "enforcer/helper/init/caller.h"
#include "enforcer/helper/init/spell.h"
#include "enforcer/helper/init/trace/target.h"
#include "enforcer/helper/packet.h"

const struct file_call file_calls[] = {
    {SYS_openat, true, {{USE_OPEN, 1}}},
    {SYS_openat2, true, {{USE_OPEN_HOW, 1}}},
    {SYS_truncate, false, {{USE_CHANGE, 0}}},
    {SYS_fchmodat, true, {{USE_CHANGE, 1}}},
    {SYS_mkdirat, true, {{USE_MAKE, 1}}},
    {SYS_mknodat, true, {{USE_MAKE, 1}}},
    {SYS_symlinkat, true, {{USE_MAKE, 2}}},
    {SYS_linkat, true, {{USE_MAKE, 3}}},
    {SYS_unlinkat, true, {{USE_REMOVE, 1}}},
    {SYS_renameat, true, {{USE_REMOVE, 1}, {USE_REPLACE, 3}}},
    {SYS_renameat2, true, {{USE_REMOVE, 1}, {USE_REPLACE, 3}}},
#ifdef SYS_open /* aarch64 has none of these */
    {SYS_open, false, {{USE_OPEN, 0}}},
    {SYS_creat, false, {{USE_CHANGE, 0}}},
    {SYS_chmod, false, {{USE_CHANGE, 0}}},
    {SYS_mkdir, false, {{USE_MAKE, 0}}},
    {SYS_mknod, false, {{USE_MAKE, 0}}},
    {SYS_symlink, false, {{USE_MAKE, 1}}},
    {SYS_link, false, {{USE_MAKE, 1}}},
    {SYS_unlink, false, {{USE_REMOVE, 0}}},
    {SYS_rmdir, false, {{USE_REMOVE, 0}}},
    {SYS_rename, false, {{USE_REMOVE, 0}, {USE_REPLACE, 1}}},
#endif
};

const size_t file_call_count = COUNT_OF(file_calls);

/* Any use, as the flags of an `open` that would need the same right. */
static uint64_t flags_of(const struct seccomp_notif *call, const struct path_argument *argument)
{
    uint64_t flags = call->data.args[argument->position + 1];
    if (argument->use == USE_OPEN_HOW &&
        !caller_read((pid_t)call->pid, flags, &flags, sizeof(flags)))
        return O_PATH;
    if (argument->use == USE_OPEN || argument->use == USE_OPEN_HOW)
        return flags;
    return argument->use == USE_CHANGE ? O_WRONLY : O_WRONLY | O_NOFOLLOW;
}

static void judge(struct event *event, const struct path_verdict *verdict)
{
    const bool writes = event->kind == EVENT_WRITE;
    const struct grant *denial = verdict->hide == NULL && writes ? verdict->protect : verdict->hide;
    if (writes ? verdict->writable : verdict->readable) {
        event->origin = verdict->tree->entry.origin;
    } else {
        event->cause = denial != NULL ? CAUSE_DENIED : CAUSE_NO_RULE;
        event->origin = denial != NULL ? denial->entry.origin : ORIGIN_BASELINE;
    }
}

/* Making, renaming or removing a file takes a right on its directory. No rule applies to /proc. */
static char *spell_grant(const struct view *view, const struct target *target, bool of_directory)
{
    const char *slash = strrchr(target->path, '/');
    const bool is_device = path_within(target->path, "/dev");
    const size_t length =
        of_directory && !is_device ? (size_t)(slash - target->path) : strlen(target->path);
    FREEING char *const path = format_text("%.*s", (int)length, target->path);
    return length <= 1 || path_within(path, "/proc") ? NULL : spell_path(view, path);
}

static void report_path(const struct sandbox *sandbox, const struct seccomp_notif *call, bool at,
                        const struct path_argument *argument)
{
    const struct view *view = &sandbox->plan->view;
    const pid_t caller = (pid_t)call->pid;
    const uint64_t flags = flags_of(call, argument);
    const bool writes = (flags & (O_WRONLY | O_RDWR | O_TRUNC)) != 0;
    const int directory = at ? (int)call->data.args[argument->position - 1] : AT_FDCWD;
    FREEING char *const given = caller_read_text(caller, call->data.args[argument->position]);
    struct target target;
    if (given == NULL || (flags & O_PATH) ||
        !target_find(caller, directory, given, !(flags & O_NOFOLLOW), &target))
        return;
    /* These fail as they would anywhere, as in `mkdir -p` and `rm -f`. */
    if (argument->use == (target.exists ? USE_MAKE : USE_REMOVE))
        return;

    const bool creates = (flags & O_CREAT) && !target.exists;
    const struct path_verdict verdict = match_path(&view->grants, target.path);
    struct event event = {.kind = writes || creates ? EVENT_WRITE : EVENT_READ, .pid = caller};
    judge(&event, &verdict);
    /* A scratch tree, such as the home directory, may lie over a file of the host's. */
    const bool covered = event.kind == EVENT_READ && event.cause == CAUSE_NONE && !target.exists &&
                         verdict.tree->entry.kind == PATH_SCRATCH;
    if (event.cause == CAUSE_NONE && !covered && sandbox->launch->options.audit == NULL)
        return;
    const bool of_directory = creates || argument->use >= USE_MAKE;
    FREEING char *const spelt =
        event.cause == CAUSE_NO_RULE || covered ? spell_grant(view, &target, of_directory) : NULL;
    packet_report(sandbox->events, event, target.path, spelt == NULL ? "" : spelt);
}

void access_report(const struct sandbox *sandbox, const struct seccomp_notif *call)
{
    for (const struct file_call *known = file_calls; known < file_calls + file_call_count; known++)
        for (size_t i = 0; known->number == call->data.nr && i < COUNT_OF(known->paths); i++)
            if (known->paths[i].use != USE_NONE)
                report_path(sandbox, call, known->at, &known->paths[i]);
}
