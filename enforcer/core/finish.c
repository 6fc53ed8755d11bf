/*
 * Ends a run. The workload goes first, so that nothing can change what the services then look at.
 * The gate and the clean-up come before the monitor, which records their failures. The cgroups go
 * last, since the monitor reads their counters.
 */
#include <poll.h>
#include <sys/wait.h>

#include "enforcer/core/core.h"

#define STALLED_READER_MS 2000

static void send_outcome(const struct run *run, enum child child)
{
    channel_send(run->children[child].channel, MESSAGE_FINISH, 0, -1);
    channel_send_bytes(run->children[child].channel, &run->outcome, sizeof(run->outcome), -1);
}

static void settle_outcome(struct run *run)
{
    struct outcome *outcome = &run->outcome;
    const int pids = cgroups_directory(&run->cgroups, CONTROLLER_PIDS);
    outcome->refused_forks = pids < 0 ? 0 : (uint32_t)read_number_at(pids, "pids.events", "max ");
    if (outcome->limit < 0 && limits_ran_out_of_memory(&run->cgroups) &&
        policy_setting(&run->launch.bundle.policy, SETTING_KILL_LARGEST) == NULL)
        outcome->limit = LIMIT_MEMORY;
    if (outcome->limit >= 0)
        outcome->status =
            outcome->limit == LIMIT_TIME ? STATUS_TIME_LIMIT : STATUS_SIGNAL + SIGKILL;
}

/* The last output waits for its reader, as any program's would; but not past a limit. */
static void finish_monitor(struct run *run)
{
    const int monitor = run->children[CHILD_MONITOR].channel;
    const pid_t last[] = {run->children[CHILD_CLEANUP].pid, run->children[CHILD_KEEPER].pid};
    siginfo_t ending;
    if (run->children[CHILD_MONITOR].pid == 0)
        return;
    for (size_t i = 0; i < COUNT_OF(last) && run->launch.options.audit != NULL; i++)
        if (last[i] != 0 && waitid(P_PID, (id_t)last[i], &ending, WEXITED | WNOWAIT) == 0)
            run->outcome.failed |= ending.si_status != 0;
    send_outcome(run, CHILD_MONITOR);
    /*
     * Signals can end the wait for a reader. Under libambit no output waits for one, and the
     * owner's SIGTERM must not cut the clean-up short, so they stay blocked.
     */
    if (run->launch.options.owner == NULL)
        must(sigprocmask(SIG_SETMASK, &run->launch.signal_mask, NULL), "restore the signal mask");
    for (struct message message;;) {
        const int patience = run->outcome.limit >= 0 ? STALLED_READER_MS : -1;
        if (must(poll(&(struct pollfd){monitor, POLLIN, 0}, 1, patience), "wait for output") == 0)
            child_kill(run, CHILD_MONITOR);
        CLOSING int late_question = -1;
        if (!channel_receive(monitor, &message, &late_question))
            break;
        if (message.kind == MESSAGE_LIMIT && run->outcome.limit < 0) {
            run->outcome.limit = LIMIT_OUTPUT;
            settle_outcome(run);
        }
    }
    child_expect_success(run, CHILD_MONITOR, 0);
}

int finish(struct run *run)
{
    /* Detaching the steering program is slow, so it is done while init drops its mounts. */
    if (run->outcome.limit < 0)
        close_owned(&run->steering_link);
    children_end_workload(run);
    child_kill(run, CHILD_APPROVER);
    close_owned(&run->children[CHILD_GIT].channel); /* which ends it between two requests */
    /*
     * The supervisor holds the mount namespace until now, and so does the work of unmounting.
     * Otherwise init would, and the other services would see it end only afterwards.
     */
    slot_close(run, SLOT_MOUNTS);
    child_expect_success(run, CHILD_GIT, 0);
    settle_outcome(run);
    supervise_start_needed(run); /* for what the workload sent, or was refused, at its very end */
    child_kill(run, CHILD_MOUNTER);
    child_expect_success(run, CHILD_PLANNER, 0);
    supervise_await_gate(run);
    finish_monitor(run);
    child_expect_success(run, CHILD_AUDIT, 0);
    child_expect_success(run, CHILD_CLEANUP, 0);
    child_expect_success(run, CHILD_KEEPER, 0);
    cgroups_remove(&run->cgroups);
    if (run->outcome.limit >= 0 || run->outcome.refused_forks > 0 ||
        run->outcome.status == STATUS_SIGNAL + SIGXFSZ) {
        service_start(run, CHILD_REPORT);
        send_outcome(run, CHILD_REPORT);
        child_expect_success(run, CHILD_REPORT, 0);
    }
    return run->outcome.status;
}

/* The monitor is asked to go, so that it restores the terminal. The clean-up must do its work. */
void finish_after_failure(struct run *run)
{
    identity_set_effective(&run->launch, AS_ROOT);
    children_end_workload(run);
    slot_close(run, SLOT_MOUNTS);
    run->outcome.failed = run->outcome.abandoned = true;
    if (run->children[CHILD_MONITOR].pid != 0)
        send_outcome(run, CHILD_MONITOR);
    close_owned(&run->children[CHILD_MONITOR].channel);
    child_reap(run, CHILD_MONITOR, 0);
    /* A service that still waits for the launch or the plan goes when nobody could send them. */
    close_owned(&run->children[CHILD_CLEANUP].channel);
    close_owned(&run->children[CHILD_KEEPER].channel);
    close_owned(&run->children[CHILD_AUDIT].channel);
    slot_close(run, SLOT_TO_CLEANUP);
    slot_close(run, SLOT_TO_KEEPER);
    child_kill(run, CHILD_PLANNER);
    child_reap(run, CHILD_CLEANUP, 0);
    child_reap(run, CHILD_KEEPER, 0);
    child_reap(run, CHILD_AUDIT, 0);
    for (size_t child = 0; child < CHILDREN; child++)
        child_kill(run, child);
    cgroups_remove(&run->cgroups);
}
