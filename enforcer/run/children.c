#include "enforcer/run/children.h"

#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/descendants.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/run/audit.h"
#include "enforcer/run/cgroup/limits.h"
#include "enforcer/run/identity.h"

static const char *const names[CHILDREN] = {
    "init", "the planner", "the monitor", "the gate", "the settler", "the approver", "the keeper"};

static struct run *guarded;

/* The monitor is asked to go, so that it restores the terminal. The settler's work must be done. */
static void abandon(void)
{
    identity_reclaim(&guarded->launch);
    audit_abandon(guarded);
    children_end_workload(guarded);
    if (guarded->children[CHILD_MONITOR] != 0) {
        close_owned(&guarded->monitor);
        child_reap(guarded, CHILD_MONITOR, 0);
    }
    child_reap(guarded, CHILD_SETTLER, 0);
    for (size_t child = 0; child < CHILDREN; child++)
        child_kill(guarded, child);
    cgroups_remove(&guarded->cgroups);
}

static volatile sig_atomic_t status_on_giving_up;

/* A FUSE server that has taken a request holds its client even against SIGKILL. */
static void leave_stuck_children(int number)
{
    static const char line[] = "ambit-run: a process of the set-up is stuck in a file system; it "
                               "was killed, and will go when that file system answers\n";
    (void)number;
    (void)!write(STDERR_FILENO, line, sizeof(line) - 1);
    _exit(status_on_giving_up);
}

/* Those that clean up after themselves have had their time, and are probably the stalled ones. */
static void kill_slow_children(int number)
{
    for (size_t child = 0; child < CHILDREN; child++)
        if (guarded->children[child] != 0)
            kill(guarded->children[child], SIGKILL);
    (void)signal(number, leave_stuck_children);
    alarm(1);
}

void children_give_up(int status)
{
    sigset_t alarms;
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    status_on_giving_up = status;
    (void)signal(SIGALRM, SIG_IGN); /* which discards one that is pending */
    (void)signal(SIGALRM, kill_slow_children);
    must(sigprocmask(SIG_UNBLOCK, &alarms, NULL), "time the clean-up");
    alarm(1);
    fail_through(NULL);
    abandon();
    _exit(status);
}

void children_guard(struct run *run)
{
    guarded = run;
    fail_through(abandon);
}

bool child_begins(struct run *run, enum child child, pid_t pid)
{
    if (pid < 0)
        fail("cannot start %s: %m", names[child]);
    if (pid == 0)
        fail_through(NULL);
    run->children[child] = pid;
    run->started[child] = true;
    return pid == 0;
}

int child_reap(struct run *run, enum child child, int flags)
{
    int status = 0;
    if (run->children[child] == 0)
        return flags & WNOHANG ? -1 : 0;
    if (must(waitpid(run->children[child], &status, flags), "wait for a child") == 0)
        return -1;
    run->children[child] = 0;
    return status;
}

void child_kill(struct run *run, enum child child)
{
    if (run->children[child] != 0 && child == CHILD_APPROVER)
        end_tree(run->children[child]); /* a script's prompt must not go on reading the terminal */
    else if (run->children[child] != 0)
        must(kill(run->children[child], SIGKILL), "end a child");
    child_reap(run, child, 0);
}

/* One that exits with the status for failure has said why itself. */
void child_failed(struct run *run, enum child child, int status)
{
    if (child == CHILD_INIT && limits_ran_out_of_memory(&run->cgroups))
        fail("the memory limit leaves no room to start the sandbox; raise `limit memory`");
    if (WIFSIGNALED(status))
        fail("%s was killed by signal %d, so the run was ended", names[child], WTERMSIG(status));
    if (WEXITSTATUS(status) != STATUS_FAILURE)
        fail("%s exited with status %d, so the run was ended", names[child], WEXITSTATUS(status));
    fail_through(NULL);
    abandon();
    _exit(STATUS_FAILURE);
}

void child_lost(struct run *run, enum child child)
{
    const int status = child_reap(run, child, 0);
    const int planner = child_reap(run, CHILD_PLANNER, WNOHANG); /* init gives up without it */
    if (planner > 0)
        child_failed(run, CHILD_PLANNER, planner);
    child_failed(run, child, status);
}

/* The first process of a pid namespace can be reaped only after all the others are gone. */
void children_end_workload(struct run *run)
{
    child_kill(run, CHILD_INIT);
    if (run->children[CHILD_KEEPER] != 0)
        close(run->keeper); /* which has it remove the socket */
    child_reap(run, CHILD_KEEPER, 0);
    if (run->launch.in_place)
        end_descendants(getsid(0));
}
