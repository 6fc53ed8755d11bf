#include "enforcer/helper/init/watch.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/base/channel.h"
#include "enforcer/base/fail.h"
#include "enforcer/helper/init/confine.h"
#include "enforcer/helper/init/question.h"
#include "enforcer/helper/init/spell.h"
#include "enforcer/helper/init/trace/access.h"
#include "enforcer/helper/init/trace/refusal.h"
#include "enforcer/helper/init/trace/tracer.h"
#include "enforcer/helper/packet.h"

/* From Linux 6.6: the caller and init wake each other on the same core. */
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define NOTIF_SYNC_WAKE_UP 1UL

/* Elsewhere a mount protects the log. */
static void check_log(const struct sandbox *sandbox)
{
    const struct launch *launch = sandbox->launch;
    if (!launch->in_place || launch->audit_path == NULL)
        return;
    const struct path_verdict verdict = match_path(&sandbox->plan->view.grants, launch->audit_path);
    if (verdict.writable)
        fail_rule(&launch->bundle.policy, verdict.tree->entry.origin,
                  "the workload could write the audit log %s, and `isolation in-place` cannot "
                  "protect it; keep the log elsewhere",
                  launch->audit_path);
}

static void watch_from_init(struct watch *watch, const struct launch *launch)
{
    const struct bundle *bundle = &launch->bundle;
    watch->listener = (int)seccomp_install(
        dial_is_watched(launch) ? &bundle->seccomp_watch_connect : &bundle->seccomp_watch_exec,
        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
    if (watch->listener >= 0)
        (void)ioctl(watch->listener, NOTIF_SET_FLAGS, NOTIF_SYNC_WAKE_UP);
    else if (errno != EBUSY)
        fail("cannot load the seccomp filter that watches commands: %m");
    else if (launch->options.audit != NULL)
        fail("--audit cannot record commands, since an outer sandbox already watches them and only "
             "one can; audit that one");
    else if (bundle->policy.guards.count > 0)
        fail_rule(
            &bundle->policy, bundle->policy.guards.items[0].origin,
            "an outer sandbox already watches commands, and only one can; move the guard there");
}

void watch_open(struct watch *watch, const struct sandbox *sandbox, struct seats *seats)
{
    *watch = (struct watch){.sandbox = sandbox,
                            .seats = seats,
                            .adopting = sandbox->launch->options.trace,
                            .guards = guards_open(&sandbox->plan->view)};
    check_log(sandbox);
    if (watch->adopting)
        watch->listener = tracer_prepare();
    else
        watch_from_init(watch, sandbox->launch);
}

static void report_start(const struct watch *watch, const struct start *start, enum cause cause)
{
    const struct view *view = &watch->sandbox->plan->view;
    const char *called = start->arguments == NULL ? "" : start->arguments[0];
    const bool lacks_rule = cause == CAUSE_NO_RULE || cause == CAUSE_INTERPRETER;
    FREEING char *const spelt = lacks_rule ? spell_command(view, start->file, called) : NULL;
    struct packet packet;
    packet_begin(&packet, (struct event){.kind = EVENT_RUN,
                                         .cause = cause,
                                         .origin = start->origin,
                                         .pid = start->pid});
    packet_add(&packet, start->file == NULL ? "" : start->file);
    packet_add(&packet, spelt == NULL ? "" : spelt);
    for (const char **word = start->arguments; word != NULL && *word != NULL; word++)
        packet_add(&packet, *word);
    packet_send(&packet, watch->sandbox->events);
}

/* ENOENT means that the caller was killed or interrupted meanwhile. */
static void respond(const struct watch *watch, uint64_t id, int error)
{
    const struct seccomp_notif_resp response = {
        .id = id, .error = -error, .flags = error == 0 ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0};
    if (ioctl(watch->listener, SECCOMP_IOCTL_NOTIF_SEND, &response) < 0 && errno != ENOENT)
        fail("cannot answer the workload: %m");
}

static void stop_at(struct start *start, const struct guard *guard)
{
    if (guard == NULL || start->cause != CAUSE_NONE)
        return;
    start->cause = guard->kind >= GUARD_RATE ? CAUSE_BUDGET : CAUSE_GUARD;
    start->origin = guard->origin;
    start->error = EPERM;
}

/* The report goes first, so that nothing runs unrecorded. */
static void conclude(struct watch *watch, struct start *start)
{
    stop_at(start, guards_spent(&watch->guards, &start->encounter));
    if (start->cause == CAUSE_NONE)
        guards_charge(&watch->guards, &start->encounter);
    const bool audited = watch->sandbox->launch->options.audit != NULL;
    const bool unseen = start->cause == CAUSE_UNREADABLE && start->error == 0;
    const bool refused = start->cause != CAUSE_NONE && !unseen;
    watch->refusals += refused;
    if (refused || (audited && start->file != NULL))
        report_start(watch, start, unseen ? CAUSE_UNSEEN : start->cause);
    respond(watch, start->id, start->error);
    start_free(start);
}

static void ask_first(const struct watch *watch)
{
    CLOSING const int request =
        question_write(&watch->sandbox->launch->bundle.policy, &watch->waiting.items[0]);
    channel_send(watch->sandbox->control, MESSAGE_ASK, 0, request);
}

void watch_approval(struct watch *watch, bool approved)
{
    struct start *first = watch->waiting.items;
    if (!approved)
        stop_at(first, first->encounter.question);
    conclude(watch, first);
    memmove(first, first + 1, --watch->waiting.count * sizeof(*first));
    if (watch->waiting.count > 0)
        ask_first(watch);
}

/* An usher cannot be read. But init has the same words at the same addresses, and stands in. */
static struct start examine(const struct watch *watch, const struct seccomp_notif *call)
{
    struct seccomp_notif readable = *call;
    const char *directory = seats_claim_exec(watch->seats, (pid_t)call->pid);
    if (directory != NULL && chdir(directory) == 0)
        readable.pid = (uint32_t)getpid();
    struct start start = start_examine(&watch->guards, &readable);
    if (start.encounter.question != NULL)
        start.directory = caller_directory(start.pid);
    start.pid = (pid_t)call->pid;
    return start;
}

static void answer_exec(struct watch *watch, const struct seccomp_notif *call)
{
    enum {
        MOST_WAITING = 64
    };
    struct start start = examine(watch, call);
    stop_at(&start, start.encounter.refusal);
    stop_at(&start, guards_spent(&watch->guards, &start.encounter));
    if (watch->sandbox->launch->options.approver == NULL || watch->waiting.count == MOST_WAITING)
        stop_at(&start, start.encounter.question);
    if (start.cause != CAUSE_NONE || start.encounter.question == NULL) {
        conclude(watch, &start);
        return;
    }
    *PUSH(watch->waiting) = start;
    if (watch->waiting.count == 1)
        ask_first(watch);
}

static void answer(struct watch *watch, const struct seccomp_notif *call)
{
    const struct sandbox *sandbox = watch->sandbox;
    const int number = call->data.nr;
    const int refusal = sandbox->launch->options.trace ? refusal_answer(sandbox, call) : 0;
    if (refusal != 0) {
        respond(watch, call->id, refusal);
    } else if (number == SYS_execve || number == SYS_execveat) {
        answer_exec(watch, call);
    } else if (number == SYS_connect || number == SYS_sendmmsg) {
        respond(watch, call->id, dial_answer(&watch->dialler, sandbox, call));
    } else {
        access_report(sandbox, call);
        respond(watch, call->id, 0);
    }
}

void watch_answer(struct watch *watch)
{
    struct seccomp_notif call = {0};
    if (watch->adopting) {
        watch->adopting = !tracer_adopt(watch->listener);
        if (!watch->adopting)
            (void)ioctl(watch->listener, NOTIF_SET_FLAGS, NOTIF_SYNC_WAKE_UP);
    } else if (ioctl(watch->listener, SECCOMP_IOCTL_NOTIF_RECV, &call) == 0) {
        answer(watch, &call);
    } else if (errno != ENOENT) {
        fail("cannot hear the workload: %m");
    }
}
