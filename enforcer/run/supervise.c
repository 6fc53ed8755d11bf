#include "enforcer/run/supervise.h"

#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/gate_start.h"
#include "enforcer/run/cgroup/limits.h"
#include "enforcer/run/children.h"
#include "enforcer/run/gate.h"
#include "enforcer/run/helpers.h"

enum source {
    FROM_MEMORY,
    FROM_INIT,
    FROM_MONITOR,
    FROM_SIGNALS,
    SOURCES
};
enum {
    SHORTEST_WAIT_MS = 5,
    GATE_POLL_MS = 250,
    MONITOR_PATIENCE_MS = 1000
};

struct supervisor {
    struct run *run;
    bool over;
    bool asked_to_stop; /* by SIGTSTP */
};

typedef LIST(struct pollfd) poll_list;

static void end_at(struct supervisor *supervisor, enum limit_kind limit)
{
    supervisor->run->outcome.limit = (int32_t)limit;
    supervisor->over = true;
}

/* Ends the run if a time is up. Else returns how long it is until one can be, or -1 for ever. */
static int check_clocks(struct supervisor *supervisor)
{
    const struct launch *launch = &supervisor->run->launch;
    const struct limit *time = policy_limit(&launch->bundle.policy, LIMIT_TIME);
    const struct limit *cpu = policy_limit(&launch->bundle.policy, LIMIT_CPU_TIME);
    int64_t wait =
        time == NULL ? INT64_MAX : supervisor->run->began_ms + (int64_t)time->value - now_ms();
    if (wait <= 0) {
        end_at(supervisor, LIMIT_TIME);
        return 0;
    }
    if (cpu != NULL && !(launch->approximated & (1U << LIMIT_CPU_TIME))) {
        const int64_t left = (int64_t)cpu->value - limits_cpu_time_ms(&supervisor->run->cgroups);
        const int64_t soonest = left / sysconf(_SC_NPROCESSORS_CONF) + SHORTEST_WAIT_MS;
        if (left <= 0)
            end_at(supervisor, LIMIT_CPU_TIME);
        wait = soonest < wait ? soonest : wait;
    }
    return wait == INT64_MAX ? -1 : (int)(wait < INT_MAX ? wait : INT_MAX);
}

static void on_monitor(struct supervisor *supervisor)
{
    struct message message;
    if (!channel_receive(supervisor->run->monitor, &message, NULL))
        child_lost(supervisor->run, CHILD_MONITOR);
    if (message.kind == MESSAGE_LIMIT)
        end_at(supervisor, LIMIT_OUTPUT);
}

/* Has the monitor give the terminal up, or take it again. It is never waited for for long. */
static void lend_terminal(struct supervisor *supervisor, bool lend)
{
    const int monitor = supervisor->run->monitor;
    if (monitor < 0 || !channel_send(monitor, lend ? MESSAGE_SUSPEND : MESSAGE_RESUME, 0, -1))
        return;
    if (lend && poll(&(struct pollfd){monitor, POLLIN, 0}, 1, MONITOR_PATIENCE_MS) > 0)
        on_monitor(supervisor);
}

/* Stops until the user goes on, and returns true; or until `wait_ms` are over. */
static bool stop_for(int wait_ms, bool whole_job)
{
    struct sigevent waking = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    const struct itimerspec when = {.it_value = {wait_ms / 1000, wait_ms % 1000 * 1000000L + 1}};
    timer_t timer;
    must(timer_create(CLOCK_MONOTONIC, &waking, &timer), "keep time while stopped");
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTSTP);
    /* The stop is pending first: if the timer fires before it takes effect, it is cancelled. */
    kill(whole_job ? 0 : getpid(), SIGTSTP);
    if (wait_ms >= 0)
        must(timer_settime(timer, 0, &when, NULL), "keep time while stopped");
    must(sigprocmask(SIG_UNBLOCK, &signals, NULL), "stop");
    must(sigprocmask(SIG_BLOCK, &signals, NULL), "go on");

    siginfo_t woken = {0};
    sigemptyset(&signals);
    sigaddset(&signals, SIGCONT);
    const bool by_timer =
        sigtimedwait(&signals, &woken, &(struct timespec){0}) > 0 && woken.si_code == SI_TIMER;
    timer_delete(timer);
    return !by_timer;
}

/* The command stopped, so the launcher's shell must see this job stop. The clocks keep running. */
static void suspend(struct supervisor *supervisor, bool interactive)
{
    bool whole_job = !supervisor->asked_to_stop;
    if (whole_job && (!interactive || tcgetpgrp(STDIN_FILENO) != getpgrp()))
        return;
    supervisor->asked_to_stop = false;
    lend_terminal(supervisor, true);
    for (int wait = check_clocks(supervisor); !supervisor->over && !stop_for(wait, whole_job);
         whole_job = false)
        wait = check_clocks(supervisor);
    lend_terminal(supervisor, false);
    channel_send(supervisor->run->control, MESSAGE_SIGNAL_GROUP, SIGCONT, -1);
}

static void on_init(struct supervisor *supervisor)
{
    struct run *run = supervisor->run;
    struct message message;
    CLOSING int request = -1;
    if (!channel_receive(run->control, &message, &request)) {
        if (!limits_ran_out_of_memory(&run->cgroups))
            child_lost(run, CHILD_INIT);
        end_at(supervisor, LIMIT_MEMORY);
    } else if (message.kind == MESSAGE_EXITED) {
        run->outcome.status = message.value;
        supervisor->over = true;
    } else if (message.kind == MESSAGE_LIMIT) {
        end_at(supervisor, (uint32_t)message.value % LIMIT_KINDS);
    } else if (message.kind == MESSAGE_CHECK) {
        supervisor->over = limits_ran_out_of_memory(&run->cgroups);
        if (!supervisor->over)
            channel_send(run->control, MESSAGE_CHECK, message.value, -1);
    } else if (message.kind == MESSAGE_STOPPED) {
        suspend(supervisor, message.value != 0);
    } else if (message.kind == MESSAGE_ASK && run->launch.options.approver != NULL &&
               run->children[CHILD_APPROVER] == 0) {
        lend_terminal(supervisor, true);
        approver_start(run, request);
    }
}

/* Init's and the monitor's ends arrive on their channels. The others may go early, if all is well.
 */
static void on_children(struct supervisor *supervisor)
{
    static const enum child quiet[] = {CHILD_PLANNER, CHILD_GATE, CHILD_SETTLER, CHILD_KEEPER};
    struct run *run = supervisor->run;
    for (size_t i = 0; i < COUNT_OF(quiet); i++) {
        const int status = child_reap(run, quiet[i], WNOHANG);
        if (status > 0)
            child_failed(run, quiet[i], status);
    }
    const int answer = child_reap(run, CHILD_APPROVER, WNOHANG);
    if (answer >= 0) {
        lend_terminal(supervisor, false);
        channel_send(run->control, MESSAGE_ASK, answer == 0, -1);
    }
}

/* A terminal's signals are meant for the whole job; anyone else's, for the command. */
static void on_signal(struct supervisor *supervisor)
{
    struct signalfd_siginfo signal;
    must(read(supervisor->run->signals, &signal, sizeof(signal)), "read a signal");
    const bool to_group = signal.ssi_code == SI_KERNEL || signal.ssi_signo == SIGTSTP;
    supervisor->asked_to_stop |= signal.ssi_signo == SIGTSTP;
    if (signal.ssi_signo == SIGCHLD)
        on_children(supervisor);
    else
        channel_send(supervisor->run->control, to_group ? MESSAGE_SIGNAL_GROUP : MESSAGE_SIGNAL,
                     (int32_t)signal.ssi_signo, -1);
}

static void on_memory(struct supervisor *supervisor)
{
    end_at(supervisor, LIMIT_MEMORY);
}

static void add_source(poll_list *sources, int descriptor)
{
    *PUSH(*sources) = (struct pollfd){descriptor, POLLIN, 0};
}

static void add_waiting_for(const struct run *run, enum child child, poll_list *sources)
{
    if (child == CHILD_GATE) {
        FOR_EACH(socket, run->gate_sockets)
            add_source(sources, socket->descriptor);
    } else if (!run->started[CHILD_MONITOR]) {
        add_source(sources, run->events[NEAR]);
        add_source(sources, run->ebpf.maps[MAP_REFUSALS]);
    }
}

static bool is_awaited(const struct run *run, enum child child)
{
    poll_list sources = {0};
    add_waiting_for(run, child, &sources);
    const int ready = must(poll(sources.items, sources.count, 0), "look for waiting work");
    free(sources.items);
    return ready > 0;
}

void supervise_start_needed(struct run *run)
{
    if (is_awaited(run, CHILD_GATE))
        gate_start(run);
    if (!run->started[CHILD_MONITOR] &&
        (run->started[CHILD_GATE] || is_awaited(run, CHILD_MONITOR)))
        monitor_start(run);
}

static void take_turn(struct supervisor *supervisor, int wait_ms)
{
    static void (*const handlers[SOURCES])(struct supervisor *) = {on_memory, on_init, on_monitor,
                                                                   on_signal};
    struct run *run = supervisor->run;
    const int fixed[SOURCES] = {run->cgroups.out_of_memory, run->control, run->monitor,
                                run->signals};
    poll_list sources = {0};
    for (size_t i = 0; i < SOURCES; i++)
        add_source(&sources, fixed[i]);
    add_waiting_for(run, CHILD_GATE, &sources);
    add_waiting_for(run, CHILD_MONITOR, &sources);
    must(poll(sources.items, sources.count, wait_ms), "wait for the run");

    /* One source a turn, since a handler may have read from another. */
    size_t first = 0;
    while (first < sources.count && sources.items[first].revents == 0)
        first++;
    if (first < SOURCES)
        handlers[first](supervisor);
    else if (first < sources.count)
        supervise_start_needed(run);
    free(sources.items);
}

void supervise(struct run *run)
{
    struct supervisor supervisor = {.run = run};
    run->began_ms = now_ms();
    channel_send(run->control, MESSAGE_GO, 0, -1);
    cgroups_sweep(&run->cgroups, &run->launch); /* now, while there is nothing else to do */
    while (!supervisor.over) {
        const int wait = check_clocks(&supervisor);
        if (!supervisor.over)
            take_turn(&supervisor, wait);
    }
}

void supervise_await_gate(struct run *run)
{
    const struct limit *time = policy_limit(&run->launch.bundle.policy, LIMIT_TIME);
    struct supervisor supervisor = {.run = run};
    const int killer = run->outcome.status - STATUS_SIGNAL;
    bool hurries = run->outcome.limit >= 0 || (killer > 0 && killer <= SIGTERM);
    bool has_lent = false;
    while (run->children[CHILD_GATE] != 0) {
        struct signalfd_siginfo signal = {.ssi_signo = SIGCHLD};
        if (hurries || (time != NULL && now_ms() - run->began_ms >= (int64_t)time->value))
            must(kill(run->children[CHILD_GATE], GATE_SIGNAL_HURRY), "hurry the gate");
        if (must(poll(&(struct pollfd){run->signals, POLLIN, 0}, 1, GATE_POLL_MS),
                 "wait for the gate") > 0) {
            must(read(run->signals, &signal, sizeof(signal)), "read a signal");
        } else if (!has_lent) {
            lend_terminal(&supervisor, true); /* so that Ctrl-C is a signal again */
            has_lent = true;
        }
        hurries |= signal.ssi_signo != SIGCHLD && signal.ssi_signo != SIGTSTP;
        const int status = child_reap(run, CHILD_GATE, WNOHANG);
        if (status > 0)
            child_failed(run, CHILD_GATE, status);
    }
    if (has_lent)
        lend_terminal(&supervisor, false);
}
