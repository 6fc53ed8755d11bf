/*
 * This file reads the paths of a stopped file call, and reports the policy's verdict on each. Init
 * calls it with the workload's user and no capability.
 */
#include "enforcer/services/init/trace/access.h"

#include <fcntl.h>
#include <string.h>

#include "enforcer/lib/host/caller.h"
#include "enforcer/services/common/packet.h"
#include "enforcer/services/init/format_rule.h"
#include "enforcer/services/init/trace/target.h"

/* Any use, as the flags of an `open` that would need the same right. */
static uint64_t flags_of(const struct seccomp_notif *call, const struct path_argument *argument)
{
    uint64_t flags = call->data.args[argument->position + 1];
    if (argument->use == FILE_OPEN_HOW &&
        !caller_read((pid_t)call->pid, flags, &flags, sizeof(flags)))
        return O_PATH;
    if (argument->use == FILE_LOOK_AT_LINK ||
        (argument->at_flags != 0 && (call->data.args[argument->at_flags] & AT_SYMLINK_NOFOLLOW)))
        return O_PATH | O_NOFOLLOW;
    if (argument->use == FILE_LOOK || argument->use == FILE_ENTER)
        return O_PATH;
    if (argument->use == FILE_OPEN || argument->use == FILE_OPEN_HOW)
        return flags;
    return argument->use == FILE_CHANGE ? O_WRONLY : O_WRONLY | O_NOFOLLOW;
}

static void set_cause(struct event *event, const struct path_verdict *verdict)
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

/* A launch refuses a writable tree that holds a link by which another rule leads out of it. */
static bool can_be_writable(const struct view *view, const char *tree)
{
    struct target target;
    FREEING char *const on_host = roots_locate(&view->roots, tree);
    const struct move *move = roots_move(&view->roots, on_host);
    if (move != NULL && move->is_image) /* `write` would name the host's directory instead */
        return false;
    FOR_EACH(grant, view->grants)
        if (grant->entry.kind == MOUNT_LINK && path_within(grant->path, tree) &&
            target_find(0, AT_FDCWD, grant->path, true, &target) && !path_within(target.path, tree))
            return false;
    return true;
}

/*
 * The path that a rule would have to name, or NULL. Making, renaming or removing a file takes a
 * right on its directory. No rule applies to /proc, or to the sandbox's other own files.
 */
static char *path_to_grant(const struct view *view, const char *path, bool of_directory)
{
    const bool is_device = path_within(path, "/dev") && !path_within(path, "/dev/shm");
    const size_t length =
        of_directory && !is_device ? (size_t)(strrchr(path, '/') - path) : strlen(path);
    FREEING char *const granted = format_text("%.*s", (int)length, path);
    const struct grant *tree = match_path(&view->grants, granted).tree;
    const bool is_own =
        tree != NULL && kind_is_made(tree->entry.kind) && strcmp(tree->path, granted) == 0;
    return length <= 1 || is_own || path_within(granted, "/proc") ? NULL
                                                                  : format_text("%s", granted);
}

static void send_report(const struct sandbox *sandbox, struct event event, const char *path,
                        const char *granted)
{
    FREEING char *const spelt =
        granted == NULL ? NULL : format_path_for_rule(&sandbox->plan->view, granted);
    FREEING char *const on_host =
        granted == NULL ? NULL : roots_locate(&sandbox->plan->view.roots, granted);
    struct packet packet;
    packet_begin(&packet, event);
    packet_add(&packet, path);
    packet_add(&packet, granted == NULL ? "" : spelt);
    packet_add(&packet, granted == NULL ? "" : on_host);
    packet_send(&packet, sandbox->events);
}

static void report_path(const struct sandbox *sandbox, const struct seccomp_notif *call, bool at,
                        const struct path_argument *argument)
{
    const struct view *view = &sandbox->plan->view;
    const pid_t caller = (pid_t)call->pid;
    const uint64_t flags = flags_of(call, argument);
    const bool only_looks = (flags & O_PATH) != 0;
    const bool writes = !only_looks && (flags & (O_WRONLY | O_RDWR | O_TRUNC)) != 0;
    const int directory = at ? (int)call->data.args[argument->position - 1] : AT_FDCWD;
    FREEING char *const given = caller_read_text(caller, call->data.args[argument->position]);
    struct target target;
    if (given == NULL || !target_find(caller, directory, given, !(flags & O_NOFOLLOW), &target))
        return;
    /* These fail as they would anywhere, as in `mkdir -p` and `rm -f`. */
    if (argument->use == (target.exists ? FILE_MAKE : FILE_REMOVE))
        return;
    if (only_looks && target.exists)
        return;

    const bool creates = !only_looks && (flags & O_CREAT) && !target.exists;
    const struct path_verdict verdict = match_path(&view->grants, target.path);
    struct event event = {.kind = writes || creates ? EVENT_WRITE : EVENT_READ, .pid = caller};
    set_cause(&event, &verdict);
    /* A scratch tree, such as the home directory, may lie over a file of the host's. */
    const bool covered = event.kind == EVENT_READ && event.cause == CAUSE_NONE && !target.exists &&
                         kind_is_scratch(verdict.tree->entry.kind);
    if (event.cause == CAUSE_NONE && !covered &&
        (only_looks || sandbox->launch->options.audit == NULL))
        return;
    const bool of_directory = creates || argument->use >= FILE_MAKE;
    FREEING char *const granted = event.cause == CAUSE_NO_RULE || covered
                                      ? path_to_grant(view, target.path, of_directory)
                                      : NULL;
    const bool works =
        granted != NULL && (event.kind == EVENT_READ || can_be_writable(view, granted));
    send_report(sandbox, event, target.path, works ? granted : NULL);
}

bool access_is_reported(const struct path_argument *argument)
{
    return argument->use != FILE_NONE && argument->use != FILE_SET_ATTRIBUTE;
}

void access_report(const struct sandbox *sandbox, const struct seccomp_notif *call)
{
    for (const struct file_call *known = file_calls; known < file_calls + file_call_count; known++)
        for (size_t i = 0; known->number == call->data.nr && i < COUNT_OF(known->paths); i++)
            if (access_is_reported(&known->paths[i]))
                report_path(sandbox, call, known->at, &known->paths[i]);
}
