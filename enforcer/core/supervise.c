/*
 * The supervisor while the workload runs. It keeps the clocks, passes signals on, starts the gate,
 * the monitor and the approver when they are needed, and decides when the run must end.
 *
 * All that it reads here is fixed messages from services. A false one can end or stop the run,
 * signal its command, start its clocks, or have the approver asked. A service that stops reading
 * can stall the supervisor and its clocks.
 */
#include <limits.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>

#include "enforcer/core/core.h"
#include "enforcer/lib/base/descendants.h"

enum {
    SHORTEST_WAIT_MS = 5,
    GATE_POLL_MS = 250,
    MONITOR_PATIENCE_MS = 1000
};

typedef LIST(struct pollfd) poll_list;

static void tell_init(const struct run *run, enum message_kind kind, int32_t value)
{
    channel_send(run->children[CHILD_INIT].channel, kind, value, -1);
}

static void end_at(struct run *run, enum limit_kind limit)
{
    run->outcome.limit = (int32_t)limit;
    run->over = true;
}

static bool counts_cpu_time(const struct launch *launch)
{
    return policy_limit(&launch->bundle.policy, LIMIT_CPU_TIME) != NULL &&
           !(launch->approximated & (1U << LIMIT_CPU_TIME));
}

/* A sandbox that has an owner comes here twice: at its launch, and when it is handed out. */
static void set_clocks(struct run *run, bool is_warm)
{
    const struct limit *time = policy_limit(&run->launch.bundle.policy, LIMIT_TIME);
    if (run->is_warm && counts_cpu_time(&run->launch))
        run->warm_cpu_ms = limits_cpu_time_ms(&run->cgroups);
    run->is_warm = is_warm;
    run->deadline_ms = time == NULL || is_warm ? INT64_MAX : now_ms() + (int64_t)time->value;
    tell_init(run, MESSAGE_GO, 0);
}

/* Ends the run if a time is up. Else returns how long it is until one can be. */
static int check_clocks(struct run *run)
{
    const struct limit *cpu = policy_limit(&run->launch.bundle.policy, LIMIT_CPU_TIME);
    int64_t wait = run->deadline_ms - now_ms();
    if (wait <= 0) {
        end_at(run, LIMIT_TIME);
    } else if (counts_cpu_time(&run->launch) && !run->is_warm) {
        const int64_t left =
            (int64_t)cpu->value + run->warm_cpu_ms - limits_cpu_time_ms(&run->cgroups);
        const int64_t soonest = left / sysconf(_SC_NPROCESSORS_CONF) + SHORTEST_WAIT_MS;
        if (left <= 0)
            end_at(run, LIMIT_CPU_TIME);
        wait = MIN(soonest, wait);
    }
    return (int)MIN(wait, INT_MAX);
}

/*
 * The approver is the caller's own program, so it gets the caller's rights and variables whole. Its
 * output goes to standard error, since standard output is the workload's. The monitor has
 * given the terminal up for it.
 */
static void start_approver(struct run *run, int request)
{
    const pid_t supervisor = getpid();
    const char *program = run->launch.options.approver;
    if (!child_begins(run, CHILD_APPROVER, fork()))
        return;
    must(dup2(request, STDIN_FILENO), "give the approver its request");
    must(dup2(STDERR_FILENO, STDOUT_FILENO), "give the approver its output");
    keep_descriptors(NULL, 0);
    identity_assume(&run->launch, AS_CALLER);
    must(prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0), "tie the approver to the supervisor");
    must(sigprocmask(SIG_SETMASK, &run->launch.signal_mask, NULL), "restore the signal mask");
    if (getppid() == supervisor)
        execl(program, program, NULL);
    fail("cannot run the approver %s: %m", program);
}

static void hear_monitor(struct run *run)
{
    const pid_t approver = run->children[CHILD_APPROVER].pid;
    struct message message;
    CLOSING int request = -1;
    if (!channel_receive(run->children[CHILD_MONITOR].channel, &message, &request))
        child_lost(run, CHILD_MONITOR);
    if (message.kind == MESSAGE_LIMIT)
        end_at(run, LIMIT_OUTPUT);
    else if (message.kind == MESSAGE_SIGNAL || message.kind == MESSAGE_USAGE)
        tell_init(run, message.kind, message.value);
    else if (message.kind == MESSAGE_GO && run->is_warm)
        set_clocks(run, false);
    else if (message.kind == MESSAGE_WITHDRAW && approver != 0)
        end_tree(approver);
    else if (message.kind == MESSAGE_ASK && approver == 0 && !run->over &&
             run->launch.options.approver != NULL)
        start_approver(run, request);
}

/* Has the monitor give the terminal up, and waits a bounded time for its answer. */
static void suspend_monitor(struct run *run)
{
    const int monitor = run->children[CHILD_MONITOR].channel;
    if (monitor >= 0 && channel_send(monitor, MESSAGE_SUSPEND, 0, -1) &&
        poll(&(struct pollfd){monitor, POLLIN, 0}, 1, MONITOR_PATIENCE_MS) > 0)
        hear_monitor(run);
}

static void resume_monitor(const struct run *run)
{
    if (run->children[CHILD_MONITOR].channel >= 0)
        channel_send(run->children[CHILD_MONITOR].channel, MESSAGE_RESUME, 0, -1);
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
static void suspend(struct run *run, bool interactive)
{
    bool whole_job = !run->asked_to_stop;
    /* Init may lie, so the job is signalled only if it has the terminal, as for a real Ctrl-Z. */
    if (whole_job && (!interactive || tcgetpgrp(STDIN_FILENO) != getpgrp()))
        return;
    suspend_monitor(run);
    run->asked_to_stop = false;
    for (int wait = check_clocks(run); !run->over && !stop_for(wait, whole_job); whole_job = false)
        wait = check_clocks(run);
    resume_monitor(run);
    tell_init(run, MESSAGE_SIGNAL_GROUP, SIGCONT);
}

static void on_init(struct run *run)
{
    struct message message;
    if (!channel_receive(run->children[CHILD_INIT].channel, &message, NULL)) {
        if (!limits_ran_out_of_memory(&run->cgroups))
            child_lost(run, CHILD_INIT);
        end_at(run, LIMIT_MEMORY);
    } else if (message.kind == MESSAGE_EXITED) {
        run->outcome.status = message.value;
        run->over = true;
    } else if (message.kind == MESSAGE_LIMIT) {
        end_at(run, (uint32_t)message.value % LIMIT_KINDS);
    } else if (message.kind == MESSAGE_CHECK) {
        run->over = limits_ran_out_of_memory(&run->cgroups);
        if (!run->over)
            tell_init(run, MESSAGE_CHECK, message.value);
    } else if (message.kind == MESSAGE_STOPPED) {
        suspend(run, message.value != 0);
    }
}

/* Init's and the monitor's channels show their exits. These may exit early, with status 0. */
static void on_children(struct run *run)
{
    static const enum child quiet[] = {CHILD_PLANNER, CHILD_GATE,   CHILD_CLEANUP, CHILD_HOLD,
                                       CHILD_GIT,     CHILD_KEEPER, CHILD_MOUNTER, CHILD_AUDIT};
    for (size_t i = 0; i < COUNT_OF(quiet); i++)
        child_expect_success(run, quiet[i], WNOHANG);
    const int answer = child_reap(run, CHILD_APPROVER, WNOHANG);
    if (answer >= 0)
        channel_send(run->children[CHILD_MONITOR].channel, MESSAGE_ASK, answer == 0, -1);
}

/* A terminal's signals are meant for the whole job; anyone else's, for the command. */
static void on_signal(struct run *run)
{
    struct signalfd_siginfo signal;
    must(read(run->launch.descriptors[SLOT_SIGNALS], &signal, sizeof(signal)), "read a signal");
    const bool to_group = signal.ssi_code == SI_KERNEL || signal.ssi_signo == SIGTSTP;
    run->asked_to_stop |= signal.ssi_signo == SIGTSTP;
    if (signal.ssi_signo == SIGCHLD)
        on_children(run);
    else
        tell_init(run, to_group ? MESSAGE_SIGNAL_GROUP : MESSAGE_SIGNAL, (int32_t)signal.ssi_signo);
}

static void add_source(poll_list *sources, int descriptor)
{
    *PUSH(*sources) = (struct pollfd){descriptor, POLLIN, 0};
}

/* Adds the descriptors on which work waits for a service that has not been started. */
static void add_waiting_for(const struct run *run, enum child child, poll_list *sources)
{
    if (child == CHILD_GATE) {
        FOR_EACH(socket, run->gate_sockets)
            add_source(sources, socket->descriptor);
    } else if (run->children[CHILD_MONITOR].channel < 0) {
        add_source(sources, run->launch.descriptors[SLOT_EVENTS]);
        add_source(sources, run->launch.descriptors[SLOT_REFUSALS]);
        add_source(sources, run->launch.descriptors[SLOT_RUN_SOCKET]);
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

static void start_monitor(struct run *run)
{
    service_start(run, CHILD_MONITOR);
    hear_monitor(run);
}

static void start_gate(struct run *run)
{
    service_start(run, CHILD_GATE);
    const int channel = run->children[CHILD_GATE].channel;
    FOR_EACH(socket, run->gate_sockets) {
        channel_send(channel, MESSAGE_SOCKET, socket->role, socket->descriptor);
        close(socket->descriptor);
    }
    channel_send(channel, MESSAGE_READY, 0, -1);
    run->gate_sockets.count = 0;
}

void supervise_start_needed(struct run *run)
{
    if (is_awaited(run, CHILD_GATE))
        start_gate(run);
    if (run->children[CHILD_MONITOR].channel < 0 &&
        (run->children[CHILD_GATE].channel >= 0 || is_awaited(run, CHILD_MONITOR)))
        start_monitor(run);
}

/* It serves one source a turn, since serving one may have read from another. */
static void take_turn(struct run *run, int wait_ms)
{
    poll_list sources = {0};
    add_source(&sources, run->cgroups.out_of_memory);
    add_source(&sources, run->children[CHILD_INIT].channel);
    add_source(&sources, run->children[CHILD_MONITOR].channel);
    add_source(&sources, run->launch.descriptors[SLOT_SIGNALS]);
    add_source(&sources,
               run->children[CHILD_PLANNER].pid != 0 ? run->children[CHILD_PLANNER].channel : -1);
    add_source(&sources, run->launch.descriptors[SLOT_OWNER_PIDFD]);
    *PUSH(sources) = (struct pollfd){run->launch.descriptors[SLOT_OWNER], POLLRDHUP, 0};
    add_waiting_for(run, CHILD_GATE, &sources);
    add_waiting_for(run, CHILD_MONITOR, &sources);
    const int ready = must(poll(sources.items, sources.count, wait_ms), "wait for the run");
    if (sources.items[0].revents != 0)
        end_at(run, LIMIT_MEMORY);
    else if (sources.items[5].revents != 0 || sources.items[6].revents != 0)
        run->over = true; /* the owner has gone, or has closed the sandbox */
    else if (sources.items[1].revents != 0)
        on_init(run);
    else if (sources.items[2].revents != 0)
        hear_monitor(run);
    else if (sources.items[3].revents != 0)
        on_signal(run);
    else if (sources.items[4].revents == POLLIN) /* a request, and not the planner's end */
        mounter_start(run);
    else if (sources.items[4].revents != 0)
        child_expect_success(run, CHILD_PLANNER, 0);
    else if (ready > 0)
        supervise_start_needed(run);
    free(sources.items);
}

void supervise(struct run *run)
{
    const int *descriptors = run->launch.descriptors;
    if (descriptors[SLOT_OWNER] >= 0 || descriptors[SLOT_AUDIT_LOG] >= 0 ||
        descriptors[SLOT_STREAM_0] >= 0 || descriptors[SLOT_STREAM_1] >= 0 ||
        descriptors[SLOT_STREAM_2] >= 0 ||
        policy_setting(&run->launch.bundle.policy, SETTING_KILL_LARGEST) != NULL)
        start_monitor(run);
    set_clocks(run, descriptors[SLOT_OWNER] >= 0);
    while (!run->over) {
        const int wait = check_clocks(run);
        if (!run->over)
            take_turn(run, wait);
    }
}

void supervise_await_gate(struct run *run)
{
    const int signals = run->launch.descriptors[SLOT_SIGNALS];
    const int killer = run->outcome.status - STATUS_SIGNAL;
    bool hurries = (run->outcome.limit >= 0 && run->outcome.limit != LIMIT_TIME) ||
                   (killer > 0 && killer <= SIGTERM);
    uint64_t quiet_turns = 0;
    while (run->children[CHILD_GATE].pid != 0) {
        struct signalfd_siginfo signal = {.ssi_signo = SIGCHLD};
        if (hurries || now_ms() >= run->deadline_ms)
            must(kill(run->children[CHILD_GATE].pid, GATE_SIGNAL_HURRY), "hurry the gate");
        if (must(poll(&(struct pollfd){signals, POLLIN, 0}, 1, GATE_POLL_MS), "wait for the gate"))
            must(read(signals, &signal, sizeof(signal)), "read a signal");
        else if (quiet_turns++ == 0) /* so that Ctrl-C is a signal again */
            suspend_monitor(run);
        hurries |= signal.ssi_signo != SIGCHLD && signal.ssi_signo != SIGTSTP;
        child_expect_success(run, CHILD_GATE, WNOHANG);
    }
    if (quiet_turns > 0)
        resume_monitor(run);
}
