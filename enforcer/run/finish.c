#include "enforcer/run/finish.h"

#include <poll.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/run/audit.h"
#include "enforcer/run/cgroup/limits.h"
#include "enforcer/run/children.h"
#include "enforcer/run/supervise.h"

enum {
    STALLED_READER_MS = 2000
};

static void await(struct run *run, enum child child)
{
    const int status = child_reap(run, child, 0);
    if (status != 0)
        child_failed(run, child, status);
}

static void settle_outcome(struct run *run)
{
    struct outcome *outcome = &run->outcome;
    if (outcome->limit < 0 && limits_ran_out_of_memory(&run->cgroups))
        outcome->limit = LIMIT_MEMORY;
    if (outcome->limit >= 0)
        outcome->status =
            outcome->limit == LIMIT_TIME ? STATUS_TIME_LIMIT : STATUS_SIGNAL + SIGKILL;
}

/* The last output waits for its reader, as any program's would; but not past a limit. */
static void finish_monitor(struct run *run)
{
    if (run->children[CHILD_MONITOR] == 0)
        return;
    channel_send(run->monitor, MESSAGE_FINISH, 0, -1);
    channel_send_bytes(run->monitor, &run->outcome, sizeof(run->outcome), -1);
    must(sigprocmask(SIG_SETMASK, &run->launch.signal_mask, NULL), "restore the signal mask");
    for (struct message message;;) {
        const int patience = run->outcome.limit >= 0 ? STALLED_READER_MS : -1;
        if (must(poll(&(struct pollfd){run->monitor, POLLIN, 0}, 1, patience), "wait for output") ==
            0)
            child_kill(run, CHILD_MONITOR);
        if (!channel_receive(run->monitor, &message, NULL))
            break;
        if (message.kind == MESSAGE_LIMIT && run->outcome.limit < 0)
            run->outcome.limit = LIMIT_OUTPUT;
    }
    await(run, CHILD_MONITOR);
}

static void name_limits(const struct run *run)
{
    const struct policy *policy = &run->launch.bundle.policy;
    const struct limit *processes = policy_limit(policy, LIMIT_PROCESSES);
    const struct limit *ended =
        run->outcome.limit < 0 ? NULL : policy_limit(policy, run->outcome.limit);
    const struct limit *file_size = policy_limit(policy, LIMIT_FILE_SIZE);
    char rule[512];
    if (ended == NULL && run->outcome.status == STATUS_SIGNAL + SIGXFSZ)
        ended = file_size;
    if (processes != NULL && run->outcome.refused_forks > 0)
        notice("new processes were refused by %s",
               policy_cite(policy, processes->origin, rule, sizeof(rule)));
    if (ended != NULL)
        notice("the run was ended by %s", policy_cite(policy, ended->origin, rule, sizeof(rule)));
    else if (run->outcome.limit == LIMIT_MEMORY)
        notice("the run ran out of the memory that its launcher's cgroup allows");
}

int finish(struct run *run)
{
    /* The kernel is slow to detach it, and init, which is on its way out, to drop its mounts. */
    if (run->outcome.limit < 0)
        close_owned(&run->ebpf.link);
    audit_measure(run);
    children_end_workload(run);
    child_kill(run, CHILD_APPROVER);
    settle_outcome(run);
    run->outcome.refused_forks = (uint32_t)limits_refused_forks(&run->cgroups);

    /* For what the workload sent, or was refused, just before its end. */
    supervise_start_needed(run);
    await(run, CHILD_PLANNER);
    supervise_await_gate(run);
    audit_await_settler(run);
    finish_monitor(run);
    await(run, CHILD_SETTLER);
    settle_outcome(run);
    cgroups_remove(&run->cgroups);
    name_limits(run);
    return run->outcome.status;
}
