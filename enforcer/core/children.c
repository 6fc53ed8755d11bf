/*
 * Waits for the supervisor's children, and ends them when the run cannot go on. Whatever fails, no
 * process of the workload survives, and the clean-up service still does its work.
 */
#include <limits.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "enforcer/core/core.h"
#include "enforcer/lib/base/descendants.h"

enum {
    REAPING_MS = 500,
    PATIENCE_MS = 100 /* most waits of a set-up are over sooner, and so need no signalfd */
};

static struct run *guarded;
static bool is_supervisor = true;

static void clean_up(void)
{
    fail_through(NULL);
    if (is_supervisor)
        finish_after_failure(guarded);
    is_supervisor = false;
}

/*
 * The kernel's reason for a failure often hides the cause, such as a quota or a sysctl. Finding
 * that needs no privilege, and a fork may be what has failed. So this process cleans up, drops its
 * privilege and becomes the service that words the message. If it returns, the message is shown.
 */
static void explain_failure(char *message, size_t size, bool fatal)
{
    static const char *unsaid;
    char error[16];
    (void)snprintf(error, sizeof(error), "%d", errno);
    if (fatal && guarded->launch.descriptors[SLOT_FAILURES] >= 0) /* for the audit log */
        (void)send(guarded->launch.descriptors[SLOT_FAILURES], message, strnlen(message, size),
                   MSG_DONTWAIT | MSG_NOSIGNAL);
    if (fatal && unsaid != NULL)
        notice("%s", unsaid); /* cleaning up after it has failed too */
    if (!fatal || unsaid != NULL || strstr(message, strerror(errno)) == NULL)
        return;
    unsaid = message;
    clean_up();
    char *const words[] = {
        SERVICES_PROGRAM, "explain", guarded->launch.privileged ? "1" : "0", error, message, NULL};
    identity_drop(&guarded->launch, AS_UNPRIVILEGED, 0);
    fexecve(guarded->own_program, words, (char *[]){NULL});
}

void children_guard(struct run *run)
{
    guarded = run;
    run->own_program = must(open("/proc/self/exe", O_PATH | O_CLOEXEC), "open /proc/self/exe");
    fail_through(clean_up);
    fail_explained_by(explain_failure);
}

bool child_begins(struct run *run, enum child child, pid_t pid)
{
    if (pid < 0)
        fail("cannot start %s: %m", child_name(child));
    is_supervisor = pid != 0;
    /* Only the sandbox is waited for while it explains itself. Any other could be killed first. */
    fail_explained_by(is_supervisor || child == CHILD_INIT ? explain_failure : NULL);
    run->children[child].pid = pid;
    return pid == 0;
}

int child_reap(struct run *run, enum child child, int flags)
{
    int status = 0;
    if (run->children[child].pid == 0)
        return flags & WNOHANG ? -1 : 0;
    struct rusage *use = child == CHILD_INIT ? &run->outcome.use : NULL;
    if (must(wait4(run->children[child].pid, &status, flags, use), "wait for a child") == 0)
        return -1;
    run->children[child].pid = 0;
    return status;
}

void child_kill(struct run *run, enum child child)
{
    const pid_t pid = run->children[child].pid;
    if (pid != 0 && child == CHILD_APPROVER)
        end_tree(pid); /* a script's prompt must not go on reading the terminal */
    else if (pid != 0)
        must(kill(pid, SIGKILL), "end a child");
    child_reap(run, child, 0);
}

/* One that exits with the status for failure has said why itself. */
static _Noreturn void child_failed(struct run *run, enum child child, int status)
{
    const char *name = child_name(child);
    if (child == CHILD_INIT && limits_ran_out_of_memory(&run->cgroups))
        fail("the memory limit leaves no room to start the sandbox; raise `limit memory`");
    if (WIFSIGNALED(status))
        fail("%s was killed by signal %d, so the run was ended", name, WTERMSIG(status));
    if (WEXITSTATUS(status) != STATUS_FAILURE)
        fail("%s exited with status %d, so the run was ended", name, WEXITSTATUS(status));
    clean_up();
    _exit(STATUS_FAILURE);
}

void child_expect_success(struct run *run, enum child child, int flags)
{
    const int status = child_reap(run, child, flags);
    if (status > 0)
        child_failed(run, child, status);
}

/* Init gives up in silence when the planner does, so the planner's end may be the cause. */
void child_lost(struct run *run, enum child child)
{
    const int status = child_reap(run, child, 0);
    child_expect_success(run, CHILD_PLANNER, WNOHANG);
    child_failed(run, child, status);
}

/* The first process of a pid namespace can be reaped only after all the others are gone. */
void children_end_workload(struct run *run)
{
    /* When its channel closes, init kills the workload and reaps it, which adds its use up. */
    const int init = run->children[CHILD_INIT].channel;
    if (run->launch.options.audit != NULL && shutdown(init, SHUT_WR) == 0)
        (void)poll(&(struct pollfd){init, 0, 0}, 1, REAPING_MS);
    child_kill(run, CHILD_INIT);
    if (run->children[CHILD_HOLD].pid != 0)
        close(run->children[CHILD_HOLD].channel); /* which has it remove the socket */
    child_reap(run, CHILD_HOLD, 0);
    if (run->launch.in_place)
        end_descendants(getsid(0));
}

/*
 * The first alarm kills the children that clean up after themselves, which have had their time. The
 * second gives up on them: a FUSE server that has taken a request holds its client against SIGKILL.
 */
static void on_alarm(int number)
{
    static const char line[] = "ambit-run: a process of the set-up is stuck in a file system; it "
                               "was killed, and will go when that file system answers\n";
    static volatile sig_atomic_t has_killed;
    if (has_killed) {
        (void)!write(STDERR_FILENO, line, sizeof(line) - 1);
        _exit(guarded->outcome.status);
    }
    has_killed = number;
    for (size_t child = 0; child < CHILDREN; child++)
        if (guarded->children[child].pid != 0)
            kill(guarded->children[child].pid, SIGKILL);
    alarm(1);
}

/* Ends a set-up that has stalled, and exits with `status` even if a child cannot be ended. */
static _Noreturn void give_up(int status)
{
    sigset_t alarms;
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    guarded->outcome.status = status;
    (void)signal(SIGALRM, SIG_IGN); /* which discards one that is pending */
    (void)signal(SIGALRM, on_alarm);
    must(sigprocmask(SIG_UNBLOCK, &alarms, NULL), "time the clean-up");
    alarm(1);
    clean_up();
    _exit(status);
}

/* A signal that the launcher ignores or blocks, as under nohup, ends nothing. */
static int open_ending_signals(const struct launch *launch)
{
    static const int ending[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(ending); i++) {
        struct sigaction action;
        must(sigaction(ending[i], NULL, &action), "examine a signal");
        if (action.sa_handler != SIG_IGN && sigismember(&launch->signal_mask, ending[i]) == 0)
            sigaddset(&signals, ending[i]);
    }
    return must(signalfd(-1, &signals, SFD_CLOEXEC), "watch for signals");
}

/* A set-up can stall, as on a dead file system. It may take as long as `limit time`. */
void children_await_setup(struct run *run, int descriptor, const char *awaited)
{
    const struct policy *policy = &run->launch.bundle.policy;
    struct pollfd sources[] = {{descriptor, POLLIN, 0},
                               {-1, POLLIN, 0},
                               {run->launch.descriptors[SLOT_OWNER_PIDFD], POLLIN, 0}};
    if (must(poll(sources, 1, PATIENCE_MS), "wait for the set-up") > 0)
        return;
    CLOSING const int signals = open_ending_signals(&run->launch);
    sources[1].fd = signals;
    for (int64_t left; (left = run->deadline_ms - now_ms()) > 0 && sources[1].revents == 0;) {
        must(poll(sources, COUNT_OF(sources), (int)MIN(left, INT_MAX)), "wait for the set-up");
        if (sources[0].revents != 0)
            return;
        if (sources[2].revents != 0)
            give_up(STATUS_FAILURE); /* the owner has gone */
    }
    if (sources[1].revents == 0) {
        char rule[512];
        notice("the set-up was ended by %s while it waited for %s, so the command never ran; look "
               "for a file system or a pipe that does not answer, or raise the limit",
               policy_cite(policy, policy_limit(policy, LIMIT_TIME)->origin, rule, sizeof(rule)),
               awaited);
        give_up(STATUS_TIME_LIMIT);
    }
    struct signalfd_siginfo signal;
    must(read(signals, &signal, sizeof(signal)), "read a signal");
    notice("the set-up was ended by signal %u while it waited for %s, so the command never ran",
           signal.ssi_signo, awaited);
    give_up(STATUS_SIGNAL + (int)signal.ssi_signo);
}
