/*
 * This file dispatches each stopped system call, applies the guards, and queues questions for the
 * approver. Init calls it with the workload's user and no capability.
 */
#include "enforcer/services/init/watch.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/bundle/landlock.h"
#include "enforcer/lib/formats/json.h"
#include "enforcer/services/common/packet.h"
#include "enforcer/services/init/exec_attempt.h"
#include "enforcer/services/init/format_rule.h"
#include "enforcer/services/init/intercept/filter.h"
#include "enforcer/services/init/intercept/openat2.h"
#include "enforcer/services/init/intercept/refusal.h"
#include "enforcer/services/init/intercept/resume.h"
#include "enforcer/services/init/intercept/setid.h"
#include "enforcer/services/init/trace/access.h"

/* From Linux 6.6: the caller and init wake each other on the same core. */
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define NOTIF_SYNC_WAKE_UP 1UL

/* Returns a file that holds the request for `--approver`: one line of JSON. The caller owns it. */
static int write_approver_request(const struct policy *policy, const struct exec_attempt *attempt)
{
    json_t *arguments = json_array();
    for (const char *const *argument = attempt->arguments; *argument != NULL; argument++)
        json_array_append_new(arguments, json_text(*argument));
    json_t *request =
        json_pack("{s:o, s:o, s:o, s:i, s:o}", "file", json_text(attempt->file), "arguments",
                  arguments, "directory", json_text(attempt->directory), "pid", attempt->pid,
                  "rule", json_rule(policy, attempt->matches.question->origin));
    const int file = must(memfd_create("request", MFD_CLOEXEC), "make the approver's request");
    must(json_write_line(file, request), "write the approver's request");
    must(lseek(file, 0, SEEK_SET), "rewind the approver's request");
    return file;
}

void watch_open(struct watch *watch, struct sandbox *sandbox, struct join_slots *slots)
{
    *watch = (struct watch){.sandbox = sandbox,
                            .listener = -1,
                            .slots = slots,
                            .guards = guards_open(&sandbox->plan->view)};
    sandbox->interception =
        interception_choose(sandbox->launch, sandbox->plan, guards_need_init(&watch->guards));
}

void watch_listen(struct watch *watch, int listener)
{
    watch->listener = listener;
    if (listener >= 0)
        (void)ioctl(listener, NOTIF_SET_FLAGS, NOTIF_SYNC_WAKE_UP);
}

static bool is_tracing(const struct watch *watch)
{
    return watch->sandbox->interception.method == INTERCEPT_BY_PTRACE;
}

static void report_exec(const struct watch *watch, const struct exec_attempt *attempt,
                        enum cause cause)
{
    const struct view *view = &watch->sandbox->plan->view;
    const char *called = attempt->arguments == NULL ? "" : attempt->arguments[0];
    const bool lacks_rule = cause == CAUSE_NO_RULE || cause == CAUSE_INTERPRETER;
    FREEING char *const spelt =
        lacks_rule ? format_command_for_rule(view, attempt->file, called) : NULL;
    struct packet packet;
    packet_begin(&packet, (struct event){.kind = EVENT_RUN,
                                         .cause = cause,
                                         .origin = attempt->origin,
                                         .pid = attempt->pid});
    packet_add(&packet, attempt->file == NULL ? "" : attempt->file);
    packet_add(&packet, spelt == NULL ? "" : spelt);
    for (const char **word = attempt->arguments; word != NULL && *word != NULL; word++)
        packet_add(&packet, *word);
    packet_send(&packet, watch->sandbox->events);
}

/* Ends the call with `error`, which is 0 for success; or lets it go on to the kernel. */
static void respond(const struct watch *watch, const struct seccomp_notif *call, int error,
                    bool goes_on)
{
    const struct seccomp_notif_resp response = {
        .id = call->id, .error = -error, .flags = goes_on ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0};
    if (is_tracing(watch) && goes_on)
        tracer_continue(&watch->tracer, (pid_t)call->pid);
    else if (is_tracing(watch))
        tracer_skip(&watch->tracer, (pid_t)call->pid, error);
    /* ENOENT means that the caller was killed or interrupted meanwhile. */
    else if (ioctl(watch->listener, SECCOMP_IOCTL_NOTIF_SEND, &response) < 0 && errno != ENOENT)
        fail("cannot answer the workload: %m");
}

static void refuse_or_continue(const struct watch *watch, const struct seccomp_notif *call,
                               int error)
{
    respond(watch, call, error, error == 0);
}

static void answer_attempt(const struct watch *watch, struct exec_attempt *attempt, int error)
{
    const struct seccomp_notif call = {.id = attempt->id, .pid = (uint32_t)attempt->pid};
    if (!attempt->abandoned)
        refuse_or_continue(watch, &call, error);
    attempt->abandoned = true;
}

static void stop_at(struct exec_attempt *attempt, const struct guard *guard)
{
    if (guard == NULL || attempt->cause != CAUSE_NONE)
        return;
    attempt->cause = guard->kind >= GUARD_RATE ? CAUSE_BUDGET : CAUSE_GUARD;
    attempt->origin = guard->origin;
    attempt->error = EPERM;
}

/* The report goes first, so that nothing runs unrecorded. */
static void conclude(struct watch *watch, struct exec_attempt *attempt)
{
    stop_at(attempt, guards_spent(&watch->guards, &attempt->matches));
    if (attempt->cause == CAUSE_NONE)
        guards_charge(&watch->guards, &attempt->matches);
    const bool audited = watch->sandbox->launch->options.audit != NULL;
    const bool unseen = attempt->cause == CAUSE_UNREADABLE && attempt->error == 0;
    const bool refused = attempt->cause != CAUSE_NONE && !unseen;
    watch->refusals += refused;
    if (refused || (audited && attempt->file != NULL))
        report_exec(watch, attempt, unseen ? CAUSE_UNSEEN : attempt->cause);
    answer_attempt(watch, attempt, attempt->error);
    exec_attempt_free(attempt);
}

static void ask_first(const struct watch *watch)
{
    CLOSING const int request =
        write_approver_request(&watch->sandbox->launch->bundle.policy, &watch->waiting.items[0]);
    channel_send(watch->sandbox->control, MESSAGE_ASK, 0, request);
}

void watch_approval(struct watch *watch, bool approved)
{
    struct exec_attempt *first = watch->waiting.items;
    if (!approved)
        stop_at(first, first->matches.question);
    conclude(watch, first);
    memmove(first, first + 1, --watch->waiting.count * sizeof(*first));
    if (watch->waiting.count > 0)
        ask_first(watch);
}

/*
 * A joined command that is not traced is not dumpable either, so its first exec cannot be read from
 * it. The arguments lie in memory that init shares at the same address, so they are read there.
 */
static struct exec_attempt examine(const struct watch *watch, const struct seccomp_notif *call)
{
    struct seccomp_notif readable = *call;
    const char *directory = join_slots_claim_exec(watch->slots, (pid_t)call->pid);
    if (directory != NULL && !is_tracing(watch) && chdir(directory) == 0)
        readable.pid = (uint32_t)getpid();
    struct exec_attempt attempt = exec_attempt_examine(&watch->guards, &readable);
    if (attempt.matches.question != NULL)
        attempt.directory = caller_link(attempt.pid, "cwd");
    attempt.pid = (pid_t)call->pid;
    return attempt;
}

static void answer_exec(struct watch *watch, const struct seccomp_notif *call)
{
    enum {
        MOST_WAITING = 64
    };
    struct exec_attempt attempt = examine(watch, call);
    stop_at(&attempt, attempt.matches.refusal);
    stop_at(&attempt, guards_spent(&watch->guards, &attempt.matches));
    if (watch->sandbox->launch->options.approver == NULL || watch->waiting.count == MOST_WAITING)
        stop_at(&attempt, attempt.matches.question);
    if (attempt.cause != CAUSE_NONE || attempt.matches.question == NULL) {
        conclude(watch, &attempt);
        return;
    }
    *PUSH(watch->waiting) = attempt;
    if (watch->waiting.count == 1)
        ask_first(watch);
}

/* Returns false, and answers nothing, if the allowlist and the setid filter both allow the call. */
static bool answer_refused(struct watch *watch, const struct seccomp_notif *call)
{
    const struct sandbox *sandbox = watch->sandbox;
    const int unlisted = refusal_by_allowlist(sandbox, call);
    const int setid = unlisted != 0 ? 0 : refusal_by_setid_filter(sandbox, call);
    if (unlisted == REFUSAL_FATAL) /* Only a tracer is shown these. */
        tracer_replace(&watch->tracer, (pid_t)call->pid,
                       &(struct seccomp_data){.nr = FILTER_FATAL_CALL});
    else if (setid == EPERM)
        respond(watch, call, setid_answer(sandbox, call), false);
    else if (unlisted != 0 || setid != 0)
        respond(watch, call, unlisted != 0 ? unlisted : setid, false);
    return unlisted != 0 || setid != 0;
}

static void answer_file_call(const struct watch *watch, const struct seccomp_notif *call)
{
    if (watch->sandbox->launch->options.trace)
        access_report(watch->sandbox, call);
    refuse_or_continue(watch, call, 0);
}

/* Returns false where `openat2` is a call like any other. */
static bool answer_openat2(struct watch *watch, const struct seccomp_notif *call)
{
    const struct sandbox *sandbox = watch->sandbox;
    const struct launch *launch = sandbox->launch;
    const bool in_place = filter_mistrusts_openat2(launch);
    if (in_place && launch->landlock_abi >= ABI_TRUNCATE) {
        answer_file_call(watch, call);
        return true;
    }
    const bool id_mapped =
        sandbox->plan->layout.writes_as_another && filter_allows(launch, SYS_openat2);
    if (!sandbox->interception.registers || !(in_place || id_mapped))
        return false;
    if (launch->options.trace)
        access_report(sandbox, call);
    struct seccomp_notif replacement = *call;
    const int error = openat2_translate(call, &replacement.data);
    /* The filter sees the new call too, but lets it pass wherever it would stop it. */
    if (error != 0)
        respond(watch, call, error, false);
    else if (!answer_refused(watch, &replacement))
        tracer_replace(&watch->tracer, (pid_t)call->pid, &replacement.data);
    return true;
}

static void answer(struct watch *watch, const struct seccomp_notif *call)
{
    const int number = call->data.nr;
    if ((filter_is_native(&call->data) && number == SYS_openat2 && answer_openat2(watch, call)) ||
        answer_refused(watch, call))
        return;
    if (number == SYS_execve || number == SYS_execveat)
        answer_exec(watch, call);
    else if (number == SYS_connect || number == SYS_sendmmsg)
        refuse_or_continue(watch, call,
                           connect_answer(&watch->resolver_client, watch->sandbox, call));
    else
        answer_file_call(watch, call);
}

void watch_notification(struct watch *watch)
{
    struct seccomp_notif call = {0};
    if (ioctl(watch->listener, SECCOMP_IOCTL_NOTIF_RECV, &call) == 0)
        answer(watch, &call);
    else if (errno != ENOENT)
        fail("cannot hear the workload: %m");
}

bool watch_status(struct watch *watch, pid_t thread, int status)
{
    if (!is_tracing(watch))
        return true;
    /* A thread that waits for the approver reports nothing, unless its id has passed to another. */
    for (size_t i = 0; i < watch->waiting.count; i++)
        watch->waiting.items[i].abandoned |= watch->waiting.items[i].pid == thread;
    struct seccomp_notif call;
    const enum tracer_event event = tracer_handle(&watch->tracer, thread, status, &call);
    if (event == TRACER_CALL)
        answer(watch, &call);
    return event == TRACER_STATUS;
}

/* Only SIGKILL ends a ptrace stop, but Ctrl-C must end a command that waits for the approver. */
int watch_release_killed(struct watch *watch)
{
    enum {
        PERIOD_MS = 50
    };
    if (!is_tracing(watch) || watch->waiting.count == 0)
        return -1;
    const int64_t now = now_ms();
    if (now < watch->next_release_ms)
        return (int)(watch->next_release_ms - now);
    watch->next_release_ms = now + PERIOD_MS;
    for (size_t i = 0; i < watch->waiting.count; i++)
        if (signal_will_kill(watch->waiting.items[i].pid))
            answer_attempt(watch, &watch->waiting.items[i], EINTR);
    return PERIOD_MS;
}
