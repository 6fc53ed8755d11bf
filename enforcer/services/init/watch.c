/*
 * This file dispatches each stopped system call, applies the guards, and sends questions to the
 * monitor. Init calls it with the workload's user and no capability.
 */
#include "enforcer/services/init/watch.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/bundle/landlock.h"
#include "enforcer/lib/formats/json.h"
#include "enforcer/services/common/fd_packet.h"
#include "enforcer/services/common/packet.h"
#include "enforcer/services/init/exec_attempt.h"
#include "enforcer/services/init/format_rule.h"
#include "enforcer/services/init/gvisor/corrections.h"
#include "enforcer/services/init/intercept/filter.h"
#include "enforcer/services/init/intercept/openat2.h"
#include "enforcer/services/init/intercept/refusal.h"
#include "enforcer/services/init/intercept/resume.h"
#include "enforcer/services/init/intercept/setid.h"
#include "enforcer/services/init/trace/access.h"
#include "enforcer/services/plan/awaited.h"

/* From Linux 6.6: the caller and init wake each other on the same core. */
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define NOTIF_SYNC_WAKE_UP 1UL

void watch_open(struct watch *watch, struct sandbox *sandbox, struct join_slots *slots)
{
    *watch = (struct watch){.sandbox = sandbox,
                            .listener = -1,
                            .slots = slots,
                            .guards = guards_open(&sandbox->plan->view)};
    if (has_machine(sandbox)) /* the guest's init watches */
        return;
    sandbox->interception = interception_choose(sandbox->launch, sandbox->plan,
                                                guards_need_init(&watch->guards) ||
                                                    awaited_any(&sandbox->plan->view) != NULL);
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
    const char *called =
        attempt->arguments == NULL || attempt->arguments[0] == NULL ? "" : attempt->arguments[0];
    const bool lacks_rule = cause == CAUSE_NO_RULE || cause == CAUSE_INTERPRETER ||
                            cause == CAUSE_DECLINED || cause == CAUSE_UNANSWERED;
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

/* The question that the attempt has come to. Its origin is the baseline once none is left. */
static struct asked_file next_question(const struct exec_attempt *attempt)
{
    const struct guard *guard = attempt->matches.question;
    if (attempt->approvals < attempt->asked_files.count)
        return attempt->asked_files.items[attempt->approvals];
    if (attempt->approvals == attempt->asked_files.count && guard != NULL)
        return (struct asked_file){attempt->file, guard->origin};
    return (struct asked_file){NULL, ORIGIN_BASELINE};
}

static void refuse_question(struct exec_attempt *attempt, enum reply reply)
{
    if (attempt->approvals == attempt->asked_files.count) {
        stop_at(attempt, attempt->matches.question);
        return;
    }
    const struct asked_file asked = next_question(attempt);
    free(attempt->file);
    attempt->file = format_text("%s", asked.path);
    attempt->cause = reply_cause(reply);
    attempt->origin = asked.origin;
    attempt->error = EPERM;
}

/* Returns a file that holds the request for `--approver`: one line of JSON. The caller owns it. */
static int write_approver_request(const struct policy *policy, const struct exec_attempt *attempt)
{
    const struct asked_file asked = next_question(attempt);
    json_t *arguments = json_array();
    for (const char *const *argument = attempt->arguments; *argument != NULL; argument++)
        json_array_append_new(arguments, json_text(*argument));
    return json_as_file(json_pack("{s:o, s:o, s:o, s:i, s:o}", "file", json_text(asked.path),
                                  "arguments", arguments, "directory",
                                  json_text(attempt->directory), "pid", attempt->pid, "rule",
                                  json_rule(policy, asked.origin)));
}

/* Returns the socket on which the monitor will reply. */
static int send_question(const struct watch *watch, const struct exec_attempt *attempt)
{
    const struct asked_file asked = next_question(attempt);
    FREEING char *const spelt =
        format_command_for_rule(&watch->sandbox->plan->view, asked.path,
                                attempt->arguments[0] ? attempt->arguments[0] : "");
    struct packet packet;
    packet_begin(&packet, (struct event){.kind = EVENT_RUN,
                                         .cause = CAUSE_ASKED,
                                         .origin = asked.origin,
                                         .pid = attempt->pid});
    packet_add(&packet, attempt->directory);
    packet_add(&packet, asked.path);
    packet_add(&packet, spelt);
    for (const char **word = attempt->arguments; *word != NULL; word++)
        packet_add(&packet, *word);

    int ends[2];
    must(question_channel(ends), "make a channel for a question");
    CLOSING const int far_end = ends[1];
    CLOSING const int request =
        must(write_approver_request(&watch->sandbox->launch->bundle.policy, attempt),
             "write a question down");
    const struct fd_packet message = {
        &packet, sizeof(packet.event) + packet.size, {far_end, request}, 2};
    (void)fd_packet_send(watch->sandbox->events, &message, 0); /* a failure reads as no reply */
    return ends[0];
}

/* What makes two starts the same. A collision of the arguments' checksums could only refuse one. */
static char *identity_of(const struct exec_attempt *attempt)
{
    uint64_t sum = 0;
    for (const char **word = attempt->arguments; *word != NULL; word++)
        for (size_t i = 0; i == 0 || (*word)[i - 1] != '\0'; i++)
            sum = sum * 257 + (unsigned char)(*word)[i] + 1;
    return format_text("%d %jx %zu %s%s", attempt->pid, (uintmax_t)sum, strlen(attempt->directory),
                       attempt->directory, next_question(attempt).path);
}

/*
 * A shell that is refused /usr/bin/x tries /bin/x next, which is often the same file. That is one
 * start to the person, who must not be asked again. In a run that has only guards and no `--name`,
 * the approver is asked about every start, and may rely on that.
 */
static void remember_refusal(struct watch *watch, const struct exec_attempt *attempt,
                             enum reply reply)
{
    enum {
        RETRY_MS = 5000
    };
    if (!run_is_attended(watch->sandbox->launch))
        return;
    struct refused_start *place = &watch->refused[watch->next_refused++ % MOST_QUESTIONS];
    free(place->identity);
    *place = (struct refused_start){identity_of(attempt), reply, now_ms() + RETRY_MS};
}

static const struct refused_start *earlier_refusal(const struct watch *watch,
                                                   const struct exec_attempt *attempt)
{
    FREEING char *const identity = identity_of(attempt);
    for (size_t i = 0; i < MOST_QUESTIONS; i++)
        if (watch->refused[i].identity != NULL && now_ms() < watch->refused[i].until_ms &&
            strcmp(watch->refused[i].identity, identity) == 0)
            return &watch->refused[i];
    return NULL;
}

/* Asks the attempt's next question, or concludes it. It takes the attempt over. */
static void proceed(struct watch *watch, struct exec_attempt *attempt)
{
    const struct launch *launch = watch->sandbox->launch;
    const bool can_ask = (launch->options.approver != NULL || run_is_attended(launch)) &&
                         watch->waiting.count < MOST_QUESTIONS;
    const bool asks = attempt->cause == CAUSE_NONE && next_question(attempt).path != NULL;
    const struct refused_start *earlier = asks ? earlier_refusal(watch, attempt) : NULL;
    if (asks && can_ask && earlier == NULL) {
        attempt->reply = send_question(watch, attempt);
        *PUSH(watch->waiting) = *attempt;
        return;
    }
    if (asks)
        refuse_question(attempt, earlier != NULL ? earlier->reply : REPLY_NONE);
    conclude(watch, attempt);
}

/* Closing the socket withdraws a question that has had no reply. */
static void take_reply(struct watch *watch, size_t index, enum reply reply)
{
    struct exec_attempt attempt = watch->waiting.items[index];
    watch->waiting.items[index] = watch->waiting.items[--watch->waiting.count];
    close(attempt.reply);
    if (attempt.abandoned) {
        exec_attempt_free(&attempt);
        return;
    }
    if (reply_cause(reply) == CAUSE_NONE) {
        attempt.approvals++;
    } else {
        remember_refusal(watch, &attempt, reply);
        refuse_question(&attempt, reply);
    }
    proceed(watch, &attempt);
}

size_t watch_list_replies(const struct watch *watch, struct pollfd sources[MOST_QUESTIONS])
{
    for (size_t i = 0; i < watch->waiting.count; i++)
        sources[i] = (struct pollfd){.fd = watch->waiting.items[i].reply, .events = POLLIN};
    return watch->waiting.count;
}

/* From the last, since taking a reply moves no attempt that comes before it. */
void watch_take_replies(struct watch *watch, const struct pollfd *sources, size_t count)
{
    for (size_t i = count; i-- > 0;)
        if (sources[i].revents != 0)
            take_reply(watch, i, question_read_reply(sources[i].fd));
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
    if (next_question(&attempt).path != NULL)
        attempt.directory = caller_link(attempt.pid, "cwd");
    attempt.pid = (pid_t)call->pid;
    return attempt;
}

static void answer_exec(struct watch *watch, const struct seccomp_notif *call)
{
    struct exec_attempt attempt = examine(watch, call);
    stop_at(&attempt, attempt.matches.refusal);
    stop_at(&attempt, guards_spent(&watch->guards, &attempt.matches));
    proceed(watch, &attempt);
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

static void answer_file_call(struct watch *watch, const struct seccomp_notif *call)
{
    if (watch->sandbox->launch->options.trace)
        access_report(watch->sandbox, call);
    if (!watch->tracer.in_gvisor ||
        !correction_answer(&watch->tracer, &watch->sandbox->plan->view, call))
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

/* Only executable mappings of files stop. The error is that of a `noexec` mount. */
static int mapping_error(const struct view *view, const struct seccomp_notif *call)
{
    FREEING char *const descriptor = format_text("fd/%d", (int)call->data.args[4]);
    FREEING char *const path = caller_link((pid_t)call->pid, descriptor);
    const bool is_nameless = path[0] != '/' || strncmp(path, "/memfd:", strlen("/memfd:")) == 0;
    return !is_nameless && exec_is_left_to_init(view, path) &&
                   !match_path(&view->grants, path).mappable
               ? EPERM
               : 0;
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
    else if (number == SYS_mmap)
        refuse_or_continue(watch, call, mapping_error(&watch->sandbox->plan->view, call));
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
    /* A thread that waits for an answer reports nothing, unless it or its id has gone. */
    for (size_t i = watch->waiting.count; i-- > 0;)
        if (watch->waiting.items[i].pid == thread) {
            watch->waiting.items[i].abandoned = true;
            take_reply(watch, i, REPLY_NONE);
        }
    struct seccomp_notif call;
    const enum tracer_event event = tracer_handle(&watch->tracer, thread, status, &call);
    if (event == TRACER_CALL)
        answer(watch, &call);
    return event == TRACER_STATUS;
}

/* Only SIGKILL ends a ptrace stop, but Ctrl-C must end a command that waits for an answer. */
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
