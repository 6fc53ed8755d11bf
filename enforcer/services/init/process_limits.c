/*
 * This file sets a command's resource limits, cores and disk priority. It runs in a child or thread
 * of init that is about to start a command, with the workload's user and no capability.
 */
#include "enforcer/services/init/process_limits.h"

#include <linux/ioprio.h>
#include <sched.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/init/usage_meter.h"

/* Neither the soft nor the hard limit ever rises, so the launcher's own hold too. */
static void lower_limit(int resource, uint64_t value)
{
    struct rlimit limit;
    must(getrlimit(resource, &limit), "read a resource limit");
    limit.rlim_max = MIN(value, limit.rlim_max);
    /* No core file fits in 1 byte, and unlike 0, that also keeps the host's crash collector off. */
    limit.rlim_cur = resource == RLIMIT_CORE ? limit.rlim_max : MIN(value, limit.rlim_cur);
    must(setrlimit(resource, &limit), "set a resource limit");
}

void process_limits_place(const struct sandbox *sandbox)
{
    const struct cores *cores = sandbox->plan->cores;
    if (cores != NULL)
        must(sched_setaffinity(0, sizeof(cores->mask), cores->mask), "choose the workload's cores");
    if (sandbox->launch->approximated & (1U << LIMIT_DISK_IO))
        must(
            syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, IOPRIO_PRIO_VALUE(IOPRIO_CLASS_IDLE, 0)),
            "lower the workload's disk priority");
    lower_limit(RLIMIT_CORE, 1);
}

void process_limits_lower(const struct launch *launch, uint64_t own_threads)
{
    const bool counts_threads =
        runs_in_gvisor(launch) ||
        ((launch->approximated & (1U << LIMIT_PROCESSES)) && counts_processes_apart(launch));
    FOR_EACH(limit, launch->bundle.policy.limits)
        if (limit->kind == LIMIT_OPEN_FILES)
            lower_limit(RLIMIT_NOFILE, limit->value);
        else if (limit->kind == LIMIT_FILE_SIZE)
            lower_limit(RLIMIT_FSIZE, limit->value);
        else if (limit->kind == LIMIT_PROCESSES && counts_threads)
            lower_limit(RLIMIT_NPROC, limit->value + own_threads);
}

void process_limits_apply(const struct sandbox *sandbox)
{
    process_limits_place(sandbox);
    process_limits_lower(sandbox->launch, sandbox->launch->options.hold != NULL ? 2 : 1);
}
