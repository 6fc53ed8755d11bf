/*
 * This file keeps a spare join child, and serves the channel of each joined command. Init calls it
 * with the workload's user and no capability.
 */
#include "enforcer/services/init/held/join_slots.h"

#include <errno.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/join_message.h"
#include "enforcer/services/common/packet.h"
#include "enforcer/services/common/poller.h"
#include "enforcer/services/init/execute.h"
#include "enforcer/services/init/held/absent_command.h"
#include "enforcer/services/init/held/end_command.h"
#include "enforcer/services/init/held/spawner.h"
#include "enforcer/services/init/intercept/tracer.h"
#include "enforcer/services/init/streams.h"
#include "enforcer/services/init/workload.h"

#define EACH_SLOT(slot, slots)                                                                     \
    for (struct join_slot *slot = (slots)->taken.items;                                            \
         slot < (slots)->taken.items + (slots)->taken.count; slot++)

enum {
    MOST_JOIN_SLOTS = 256,
    AMPLE_PROCESSES = 32,
    /* A slot's channel, and a stream and a file for each that its command may leave over. */
    DESCRIPTORS_PER_SLOT = 7,
    OWN_DESCRIPTORS = 64, /* init's own, and those that it opens for a moment */
    SPARE_DELAY_MS = 1,
    IN_A_ROW_MS = 2
};

static bool has_spare(const struct join_slots *slots)
{
    EACH_SLOT(slot, slots)
        if (slot->spare)
            return true;
    return false;
}

/* Returns false with errno set. */
static bool add_spare(struct join_slots *slots)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    CLOSING const int far = ends[1];
    int tracing[2] = {-1, -1};
    const bool traced = slots->sandbox->interception.method == INTERCEPT_BY_PTRACE;
    const bool traceable =
        !traced || (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, tracing) == 0 &&
                    poller_add(slots->poller, tracing[0]));
    CLOSING const int far_tracing = tracing[1];
    struct exec_area *area = mmap(NULL, EXEC_AREA_SIZE, PROT_READ | PROT_WRITE,
                                  MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    const bool prepared = traceable && area != MAP_FAILED && poller_add(slots->poller, ends[0]);
    const pid_t child = prepared ? spawner_fork(area, far, far_tracing) : -1;
    const int error = errno;
    if (child > 0) {
        (void)madvise(area, EXEC_AREA_SIZE, MADV_DONTFORK);
        *PUSH(slots->taken) = (struct join_slot){.child = child,
                                                 .channel = ends[0],
                                                 .tracing = tracing[0],
                                                 .area = area,
                                                 .spare = true,
                                                 .last_orphan = -1};
        return true;
    }
    poller_close(slots->poller, ends[0]);
    if (tracing[0] >= 0)
        poller_close(slots->poller, tracing[0]);
    if (area != MAP_FAILED)
        munmap(area, EXEC_AREA_SIZE);
    errno = error;
    return false;
}

/* A command is let in only if init can keep all the streams that it may leave to the background. */
static bool has_room(const struct join_slots *slots)
{
    return OWN_DESCRIPTORS + (slots->taken.count + 1) * DESCRIPTORS_PER_SLOT +
                   2 * slots->orphans.streams.count <=
               slots->most_descriptors ||
           slots->taken.count + slots->orphans.streams.count == 0;
}

/* A joiner waits for running commands to make room, but not for background processes. */
static bool lacks_spare(const struct join_slots *slots)
{
    return !slots->closed && !has_spare(slots) && slots->taken.count < MOST_JOIN_SLOTS &&
           (has_room(slots) || slots->orphans.streams.count > 0);
}

/*
 * Drops the slots that are done with. A new spare takes the place that a command has left, so it is
 * no burden on `limit processes`. Its fork waits a moment, since it would compete with the joiner's
 * return, and is wasted if the sandbox is closed next. While there is no spare, init itself watches
 * the listener.
 */
static void update_slots(struct join_slots *slots)
{
    for (size_t i = slots->taken.count; i-- > 0;) {
        struct join_slot *slot = &slots->taken.items[i];
        if (slot->child != 0 || slot->channel >= 0 || slot->tracing >= 0)
            continue;
        if (slot->used)
            slots->spare_due_ms = now_ms() + SPARE_DELAY_MS;
        *slot = slots->taken.items[--slots->taken.count];
    }
    const bool wanted = lacks_spare(slots);
    if (wanted && !slots->listening && !poller_add(slots->poller, slots->sandbox->listener))
        fail("cannot watch for joiners: %m");
    if (!wanted && slots->listening)
        poller_remove(slots->poller, slots->sandbox->listener);
    slots->listening = wanted;
}

int join_slots_open(struct join_slots *slots, const struct sandbox *sandbox,
                    const uint64_t *refusals)
{
    struct rlimit open_files;
    must(getrlimit(RLIMIT_NOFILE, &open_files), "read the limit on open files");
    must(setrlimit(RLIMIT_NOFILE, &(struct rlimit){open_files.rlim_max, open_files.rlim_max}),
         "raise init's limit on open files");
    *slots = (struct join_slots){.sandbox = sandbox,
                                 .refusals = refusals,
                                 .poller = poller_open(),
                                 .most_descriptors = open_files.rlim_max,
                                 .orphans = orphan_streams_open()};
    const int listener = spawner_open(sandbox, open_files);
    if (!poller_add(slots->poller, slots->orphans.poller) || !add_spare(slots))
        fail("cannot prepare for joiners: %m");
    return listener;
}

static char *why_not_admitted(const struct join_slots *slots)
{
    if (!has_room(slots))
        return format_text("cannot start the command: background processes hold %zu output "
                           "streams, and the holder may open %zu files; end some of them, or "
                           "start the holder with a higher `ulimit -Hn`",
                           slots->orphans.streams.count, slots->most_descriptors);
    return format_text("cannot start the command: %m%s",
                       errno == EAGAIN ? "; the sandbox has no room for another process" : "");
}

static void admit(struct join_slots *slots)
{
    if (has_room(slots) && add_spare(slots))
        return;
    FREEING char *const line = why_not_admitted(slots);
    CLOSING const int connection = accept4(slots->sandbox->listener, NULL, NULL, SOCK_CLOEXEC);
    join_message_send_line(connection, line);
}

static void give_terminal(const struct join_slot *slot)
{
    int ends[2] = {-1, -1};
    const int error = streams_make_terminal(ends) < 0 ? errno : 0;
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        join_message_send(slot->channel, JOIN_TERMINAL, error, 0, ends[i]);
        close_owned(&ends[i]);
    }
}

static void signal_command(const struct join_slots *slots, const struct join_slot *slot, int number,
                           bool to_group)
{
    const pid_t command = slot->child == 0 ? 0 : slot->area->command;
    if (command > 0)
        command_signal(slots->sandbox, command, number, to_group);
}

void join_slots_signal(struct join_slots *slots, int number)
{
    EACH_SLOT(slot, slots)
        signal_command(slots, slot, number, true);
}

static void kill_command(const struct join_slot *slot)
{
    if (slot->child != 0)
        end_command(slot->child, slot->area->command);
}

/* Returns the earliest deadline that has not passed. */
static int64_t kill_overdue(struct join_slots *slots, int64_t now)
{
    int64_t next = INT64_MAX;
    EACH_SLOT(slot, slots) {
        if (slot->child == 0 || slot->deadline_ms == 0 || slot->timed_out)
            continue;
        slot->timed_out = now >= slot->deadline_ms;
        if (slot->timed_out)
            kill_command(slot);
        else
            next = MIN(next, slot->deadline_ms);
    }
    return next;
}

int join_slots_catch_up(struct join_slots *slots)
{
    if (slots->sandbox == NULL)
        return -1;
    const int64_t now = now_ms();
    int64_t next = kill_overdue(slots, now);
    if (slots->spare_due_ms > now) {
        next = MIN(next, slots->spare_due_ms);
    } else if (slots->spare_due_ms != 0) {
        slots->spare_due_ms = 0;
        if (lacks_spare(slots) && has_room(slots) && add_spare(slots))
            update_slots(slots);
    }
    return next == INT64_MAX ? -1 : (int)MIN(next - now, INT_MAX);
}

static void receive_message(struct join_slots *slots, struct join_slot *slot)
{
    const struct join_message message = join_message_receive(slot->channel, false);
    if (message.kind == JOIN_ORPHAN_STREAM) {
        slot->last_orphan = message.descriptor;
        orphan_streams_add(&slots->orphans, message.descriptor);
        return;
    }
    if (message.kind == JOIN_FILE) {
        orphan_streams_redirect(&slots->orphans, slot->last_orphan, message.descriptor);
        return;
    }
    close_owned(&message.descriptor);
    if (message.kind == JOIN_TAKEN) {
        slot->spare = false;
        slots->spare_due_ms = 0; /* this command has taken the place that was left */
        slot->events = packets_sent();
        slot->follows_at_once = now_ms() - slots->last_end_ms < IN_A_ROW_MS;
    } else if (message.kind == JOIN_TIMEOUT) {
        slot->deadline_ms = now_ms() + message.value + 1; /* the clock is rounded down */
    } else if (message.kind == JOIN_ABSENT) {
        absent_command_answer(slots->sandbox, slot->channel, &message);
    } else if (message.kind == JOIN_TERMINAL) {
        give_terminal(slot);
    } else if (message.kind == JOIN_SIGNAL) {
        signal_command(slots, slot, message.value, message.extra != 0);
    } else if (message.kind == JOIN_KILL) {
        kill_command(slot);
    } else if (message.kind != JOIN_NOTHING) {
        kill_command(slot);
        poller_close(slots->poller, slot->channel);
        slot->channel = -1;
    }
}

/* If the join child has died instead of asking, there is nothing to attach to. */
static void trace_command(struct join_slots *slots, struct join_slot *slot)
{
    const bool attached =
        slot->child != 0 && tracer_attach_when_asked(slot->tracing, slot->area->command);
    tracer_release(slot->tracing, &attached, sizeof(attached));
    poller_close(slots->poller, slot->tracing);
    slot->tracing = -1;
}

void join_slots_serve(struct join_slots *slots)
{
    const int ready = poller_next(slots->poller);
    if (ready < 0)
        return;
    if (ready == slots->sandbox->listener) {
        admit(slots);
    } else if (ready == slots->orphans.poller) {
        orphan_streams_move(&slots->orphans);
    } else {
        EACH_SLOT(slot, slots)
            if (slot->channel == ready)
                receive_message(slots, slot);
            else if (slot->tracing == ready)
                trace_command(slots, slot);
    }
    update_slots(slots);
}

/* Whether events may reach the monitor past init: from the gate, eBPF, git, a guest or a cgroup. */
static bool others_may_report(const struct sandbox *sandbox)
{
    const struct launch *launch = sandbox->launch;
    return launch->gated || launch->ebpf || has_machine(sandbox) ||
           bundle_has_mount(&launch->bundle, PATH_CHECKOUT, 0) ||
           policy_kills_largest(&launch->bundle.policy);
}

static void report(const struct join_slots *slots, const struct join_slot *slot)
{
    const bool refused = slot->was_refused || slot->refusals != *slots->refusals;
    const bool is_silent = slot->events == packets_sent() && !others_may_report(slots->sandbox);
    const int32_t flags = (refused ? JOIN_WAS_REFUSED : 0) | (is_silent ? JOIN_NO_EVENTS : 0) |
                          (slot->timed_out ? JOIN_TIMED_OUT : 0);
    if (!slots->closed)
        join_message_send(slot->channel, JOIN_EXITED, slot->status, flags, -1);
}

/* The workload may stop a join child or a session leader, but must not keep a joiner waiting by
 * that. */
static void on_stop(const struct join_slot *slot)
{
    if (slot->area->command == slot->child)
        join_message_send(slot->channel, JOIN_STOPPED, 0, 0, -1);
    else
        kill(slot->child, SIGCONT);
}

static void record_status(const struct join_slots *slots, pid_t command, int status)
{
    const struct event event = {.kind = EVENT_JOINED, .pid = command, .protocol = (uint32_t)status};
    if (command > 0 && slots->sandbox->launch->options.audit != NULL)
        packet_report(slots->sandbox->events, event, "", "");
}

/* A failure may be the first sign that memory ran out. Then the supervisor ends the run instead. */
static void on_exit_of(struct join_slots *slots, struct join_slot *slot, int status)
{
    const pid_t command = slot->area->command;
    const struct policy *policy = &slots->sandbox->launch->bundle.policy;
    const bool limited =
        policy_limit(policy, LIMIT_MEMORY) != NULL && !policy_kills_largest(policy);
    /* Without its session leader, nobody would wait for the command. */
    if (WIFSIGNALED(status) && command > 0 && command != slot->child)
        signal_command(slots, slot, SIGKILL, true);
    slot->status = workload_status(status);
    slot->was_refused = slot->area->was_refused;
    /* Another kernel's init records it, under its own pid. */
    if (!has_machine(slots->sandbox) && slots->sandbox->entrance < 0)
        record_status(slots, command, slot->status);
    if (slot->status != 0 && limited && slot->channel >= 0)
        channel_send(slots->sandbox->control, MESSAGE_CHECK, slot->child, -1);
    else
        report(slots, slot);
    munmap(slot->area, EXEC_AREA_SIZE);
    slot->area = NULL;
    slot->used = command > 0;
    if (slot->used)
        slots->last_end_ms = now_ms();
    slot->checked_as = slot->child;
    slot->child = 0;
    slot->spare = false;
}

void join_slots_reap(struct join_slots *slots, pid_t child, int status)
{
    EACH_SLOT(slot, slots) {
        if (slot->child != child)
            continue;
        if (WIFSTOPPED(status))
            on_stop(slot);
        else
            on_exit_of(slots, slot, status);
        update_slots(slots);
        return;
    }
}

void join_slots_checked(struct join_slots *slots, pid_t child)
{
    EACH_SLOT(slot, slots)
        if (slot->checked_as == child)
            report(slots, slot);
}

static bool has_ample_processes(const struct join_slots *slots)
{
    const struct policy *policy = &slots->sandbox->launch->bundle.policy;
    const struct limit *processes = policy_limit(policy, LIMIT_PROCESSES);
    return processes == NULL || processes->value >= AMPLE_PROCESSES;
}

/*
 * Where commands follow each other at once, the next spare is forked while this one runs, unless
 * the workload could miss the room. Init has answered the exec by then.
 */
const char *join_slots_claim_exec(struct join_slots *slots, pid_t pid)
{
    EACH_SLOT(slot, slots)
        if (slot->child != 0 && !slot->examined && slot->area->command == pid) {
            slot->examined = true;
            if (slot->follows_at_once && has_ample_processes(slots))
                slots->spare_due_ms = now_ms();
            slot->refusals = *slots->refusals;
            return slot->area->directory;
        }
    return NULL;
}

/* A tracer hears of a child's end only after it has reaped that child's threads. */
static void await_end(pid_t child)
{
    siginfo_t ended;
    while (waitid(P_PID, (id_t)child, &ended, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0)
        waitpid(-1, NULL, __WALL);
}

void join_slots_close(struct join_slots *slots)
{
    slots->closed = true;
    EACH_SLOT(slot, slots) {
        kill_command(slot);
        /* In place, its children come to init only then, to be ended in their turn. */
        if (slot->child != 0 && slots->sandbox->launch->in_place)
            await_end(slot->child);
        slot->child = 0;
    }
    if (slots->sandbox != NULL)
        update_slots(slots);
}
