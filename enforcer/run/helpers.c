#include "enforcer/run/helpers.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/run/children.h"
#include "enforcer/run/identity.h"
#include "enforcer/run/inherit.h"
#include "enforcer/run/setup_wait.h"
#include "enforcer/services/hold/keeper.h"
#include "enforcer/services/join/joiner.h"
#include "enforcer/services/join/knock.h"
#include "enforcer/services/monitor/monitor.h"
#include "enforcer/services/plan/pool.h"

void helper_tie_to(pid_t supervisor)
{
    must(prctl(PR_SET_PDEATHSIG, SIGKILL), "tie a helper to the supervisor");
    if (getppid() != supervisor)
        _exit(STATUS_FAILURE);
}

void planner_start(struct run *run)
{
    const pid_t supervisor = getpid();
    int ends[2];
    channel_open(ends);
    pool_open();
    run->plan = pool_alloc(sizeof(*run->plan));
    run->planned = ends[NEAR];
    if (child_begins(run, CHILD_PLANNER, fork())) {
        keep_descriptors((int[]){ends[FAR], run->launch.core_locks}, 2);
        identity_drop_to_caller(&run->launch,
                                CAPABILITY(CAP_DAC_READ_SEARCH) | CAPABILITY(CAP_FOWNER));
        helper_tie_to(supervisor);
        plan_make(&run->launch, run->plan);
        channel_send(ends[FAR], MESSAGE_READY, 0, -1);
        _exit(0);
    }
    close(ends[FAR]);
}

void keeper_start(struct run *run)
{
    int ends[2];
    struct message ready;
    if (run->launch.options.hold == NULL)
        return;
    channel_open(ends);
    run->keeper = ends[NEAR];
    if (child_begins(run, CHILD_KEEPER, fork())) {
        keep_descriptors(&ends[FAR], 1);
        identity_drop_to_caller(&run->launch, CAPABILITY(CAP_DAC_OVERRIDE));
        keeper_serve(run->launch.options.hold, ends[FAR]);
    }
    close(ends[FAR]);
    setup_await(run, run->keeper, "the socket of --hold");
    if (!channel_receive(run->keeper, &ready, &run->listener))
        child_lost(run, CHILD_KEEPER);
}

/* Root connects as itself. Then it keeps only the right to stop its job, as Ctrl-Z would. */
void joiner_become(struct launch *launch)
{
    const int signals = inherit_signals(launch);
    const bool is_root = launch->caller.uid == 0;
    if (!is_root)
        identity_drop_to_caller(launch, 0);
    const int connection = knock(launch, signals);
    if (is_root) {
        must(prctl(PR_SET_KEEPCAPS, 1), "change the user");
        identity_drop(launch, identity_for_helpers(launch), CAPABILITY(CAP_KILL));
    }
    _exit(joiner_attend(launch, connection, signals));
}

void monitor_start(struct run *run)
{
    int control[2];
    channel_open(control);
    const struct monitor_ends ends = {control[FAR],
                                      run->events[NEAR],
                                      run->ebpf.maps[MAP_REFUSALS],
                                      run->ebpf.maps[MAP_LOST],
                                      run->audit,
                                      {run->streams[0], run->streams[1], run->streams[2]}};
    if (child_begins(run, CHILD_MONITOR, fork())) {
        const int kept[] = {ends.control, ends.events,     ends.refusals,   ends.lost,
                            ends.audit,   ends.streams[0], ends.streams[1], ends.streams[2]};
        keep_descriptors(kept, COUNT_OF(kept));
        identity_drop(&run->launch, identity_for_helpers(&run->launch), 0);
        monitor_serve(&run->launch, &ends);
    }
    run->monitor = control[NEAR];
    close(control[FAR]);
    close_owned(&run->audit);
    run->audit = -1;
    for (size_t stream = 0; stream < 3; stream++)
        close_owned(&run->streams[stream]);
    struct message ready;
    if (!channel_receive(run->monitor, &ready, NULL))
        child_lost(run, CHILD_MONITOR);
}

void approver_prepare(struct run *run)
{
    struct options *options = &run->launch.options;
    if (options->approver == NULL)
        return;
    identity_lend(&run->launch);
    struct stat status;
    if (eaccess(options->approver, X_OK) < 0 || stat(options->approver, &status) < 0)
        fail("--approver %s: %m; give the path of a program", options->approver);
    if (!S_ISREG(status.st_mode))
        fail("--approver %s: it is not a file; give the path of a program", options->approver);
    identity_reclaim(&run->launch);
    *PUSH(options->protects) = options->approver;
}

/* Its output goes to standard error, since standard output is the workload's. */
void approver_start(struct run *run, int request)
{
    const pid_t supervisor = getpid();
    const char *program = run->launch.options.approver;
    if (!child_begins(run, CHILD_APPROVER, fork()))
        return;
    must(dup2(request, STDIN_FILENO), "give the approver its request");
    must(dup2(STDERR_FILENO, STDOUT_FILENO), "give the approver its output");
    keep_descriptors(NULL, 0);
    identity_assume(&run->launch, &run->launch.caller);
    helper_tie_to(supervisor);
    must(sigprocmask(SIG_SETMASK, &run->launch.signal_mask, NULL), "restore the signal mask");
    execl(program, program, NULL);
    fail("cannot run the approver %s: %m", program);
}
