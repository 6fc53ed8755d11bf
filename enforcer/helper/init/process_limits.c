#include "enforcer/helper/init/process_limits.h"

#include <linux/ioprio.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/base/fail.h"
#include "enforcer/helper/init/meter.h"

/* Only ever lowers: the launcher's own limit holds too, and raising one needs a capability. */
static void lower_limit(__rlimit_resource_t resource, uint64_t value)
{
    struct rlimit limit;
    must(getrlimit(resource, &limit), "read a resource limit");
    limit.rlim_max = value < limit.rlim_max ? value : limit.rlim_max;
    limit.rlim_cur = limit.rlim_max;
    must(setrlimit(resource, &limit), "set a resource limit");
}

static void keep_to_cores(uint64_t thousandths)
{
    cpu_set_t cores;
    must(sched_getaffinity(0, sizeof(cores), &cores), "list the processor's cores");
    for (size_t core = CPU_SETSIZE;
         core-- > 0 && (uint64_t)CPU_COUNT(&cores) > (thousandths + 999) / 1000;)
        CPU_CLR(core, &cores);
    must(sched_setaffinity(0, sizeof(cores), &cores), "choose the workload's cores");
}

static void apply_limit(const struct launch *launch, const struct limit *limit)
{
    const bool approximated = launch->approximated & (1U << limit->kind);
    const uint64_t init_threads = launch->options.hold != NULL ? 2 : 1;
    if (limit->kind == LIMIT_OPEN_FILES)
        lower_limit(RLIMIT_NOFILE, limit->value);
    else if (limit->kind == LIMIT_FILE_SIZE)
        lower_limit(RLIMIT_FSIZE, limit->value);
    else if (limit->kind == LIMIT_PROCESSES && approximated && counts_processes_apart(launch))
        lower_limit(RLIMIT_NPROC, limit->value + init_threads);
    else if (limit->kind == LIMIT_CPU && approximated)
        keep_to_cores(limit->value);
    else if (limit->kind == LIMIT_DISK_IO && approximated)
        must(
            syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, IOPRIO_PRIO_VALUE(IOPRIO_CLASS_IDLE, 0)),
            "lower the workload's disk priority");
}

void process_limits_apply(const struct launch *launch)
{
    /* A size of 1 also stops the host's crash collector from being started on the workload. */
    lower_limit(RLIMIT_CORE, 1);
    FOR_EACH(limit, launch->bundle.policy.limits)
        apply_limit(launch, limit);
}
