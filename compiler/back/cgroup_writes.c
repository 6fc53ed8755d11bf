/*
 * The limits back end lists what to write to a cgroup of either version. The limits that it leaves
 * out need no cgroup.
 */
#include <inttypes.h>
#include <sys/param.h>

#include "compiler/back/backend.h"
#include "compiler/base/text.h"

enum {
    PERIOD_US = 100000,
    SHORTEST_QUOTA_US = 1000,
    /* A guest limits the workload's threads itself. These are for its monitor and each join. */
    THREADS_OF_A_MACHINE = 1024,
};

struct writer {
    struct arena *arena;
    struct bundle *bundle;
    const struct limit *limit;
};

static void add(const struct writer *to, enum controller controller, uint32_t flags,
                const char *file, const char *value)
{
    const text_id file_text = texts_add(to->arena, &to->bundle->policy, file);
    const text_id value_text = texts_add(to->arena, &to->bundle->policy, value);
    *APPEND(to->arena, to->bundle->cgroup_writes) = (struct cgroup_write){
        to->limit->origin, file_text, value_text, controller, flags, to->limit->kind};
}

static const char *number(const struct writer *to, uint64_t value)
{
    return arena_format(to->arena, "%" PRIu64, value);
}

/* Version 2 counts swap apart, so only forbidding swap keeps the sum within the limit. */
static void limit_memory(const struct writer *to)
{
    const char *bytes = number(to, to->limit->value);
    add(to, CONTROLLER_MEMORY, CGROUP_V1, "memory.limit_in_bytes", bytes);
    add(to, CONTROLLER_MEMORY, CGROUP_V1 | CGROUP_SWAP, "memory.memsw.limit_in_bytes", bytes);
    add(to, CONTROLLER_MEMORY, CGROUP_V2, "memory.max", bytes);
    add(to, CONTROLLER_MEMORY, CGROUP_V2 | CGROUP_SWAP, "memory.swap.max", "0");
    add(to, CONTROLLER_MEMORY, CGROUP_V2, "memory.oom.group",
        to->limit->flags & RULE_KILL_LARGEST ? "0" : "1");
}

/* The kernel takes no quota under a millisecond, so a tiny share gets a longer period. */
static void limit_cpu(const struct writer *to)
{
    const bool tiny = to->limit->value * (PERIOD_US / 1000) < SHORTEST_QUOTA_US;
    const uint64_t period = tiny ? 10 * PERIOD_US : PERIOD_US;
    const uint64_t quota = to->limit->value * (period / 1000);
    add(to, CONTROLLER_CPU, CGROUP_V1, "cpu.cfs_period_us", number(to, period));
    add(to, CONTROLLER_CPU, CGROUP_V1, "cpu.cfs_quota_us", number(to, quota));
    add(to, CONTROLLER_CPU, CGROUP_V2, "cpu.max",
        arena_format(to->arena, "%" PRIu64 " %" PRIu64, quota, period));
}

/*
 * gVisor counts the workload's threads itself, and dies if it is refused one of the host's. It has
 * a thread for each that runs and some more, and each of those can have a helper in each process.
 */
static uint64_t threads_of_gvisor(uint64_t threads)
{
    enum {
        OWN_THREADS = 64
    };
    return (threads + OWN_THREADS) * (threads + OWN_THREADS);
}

/* Init lives in the cgroup too, and is not the workload's to pay for. */
static void limit_processes(const struct writer *to)
{
    const uint64_t threads = MIN(to->limit->value, MOST_PIDS);
    const bool in_gvisor = policy_setting(&to->bundle->policy, SETTING_GVISOR) != NULL;
    const bool in_vm = policy_setting(&to->bundle->policy, SETTING_VM) != NULL;
    const uint64_t most = MIN(in_vm       ? THREADS_OF_A_MACHINE
                              : in_gvisor ? threads_of_gvisor(threads)
                                          : threads + 1,
                              MOST_PIDS);
    add(to, CONTROLLER_PIDS, CGROUP_V1 | CGROUP_V2, "pids.max", number(to, most));
}

static void limit_disk_io(const struct writer *to)
{
    const char *rate = number(to, to->limit->value);
    add(to, CONTROLLER_IO, CGROUP_V1 | CGROUP_EACH_DISK, "blkio.throttle.read_bps_device", rate);
    add(to, CONTROLLER_IO, CGROUP_V1 | CGROUP_EACH_DISK, "blkio.throttle.write_bps_device", rate);
    add(to, CONTROLLER_IO, CGROUP_V2 | CGROUP_EACH_DISK, "io.max",
        arena_format(to->arena, "rbps=%s wbps=%s", rate, rate));
}

static void (*const writers[LIMIT_KINDS])(const struct writer *) = {
    [LIMIT_MEMORY] = limit_memory,
    [LIMIT_CPU] = limit_cpu,
    [LIMIT_PROCESSES] = limit_processes,
    [LIMIT_DISK_IO] = limit_disk_io,
};

const struct backend_fault *backend_limits(struct arena *arena, struct bundle *bundle)
{
    if (policy_setting(&bundle->policy, SETTING_IN_PLACE) != NULL)
        return NULL;
    FOR_EACH(limit, bundle->policy.limits)
        if (writers[limit->kind] != NULL)
            writers[limit->kind](&(struct writer){arena, bundle, limit});
    return NULL;
}
