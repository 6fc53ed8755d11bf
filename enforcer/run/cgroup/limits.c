#include "enforcer/run/cgroup/limits.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/sysinfo.h>

#include "enforcer/lib/base/fail.h"

enum controller controller_of(const struct limit *limit)
{
    static const enum controller controllers[LIMIT_KINDS] = {
        [LIMIT_MEMORY] = CONTROLLER_MEMORY,
        [LIMIT_CPU] = CONTROLLER_CPU,
        [LIMIT_PROCESSES] = CONTROLLER_PIDS,
        [LIMIT_DISK_IO] = CONTROLLER_IO,
    };
    return controllers[limit->kind];
}

/* ENODEV is the answer for a disk with no medium, such as an unused loop device. */
static int write_for_each_disk(int directory, const char *file, const char *value)
{
    DIR *disks = opendir("/sys/block");
    int result = disks == NULL ? -1 : 0;
    for (const struct dirent *disk; result == 0 && (disk = readdir(disks)) != NULL;) {
        if (disk->d_name[0] == '.')
            continue;
        FREEING char *const path = format_text("%s/dev", disk->d_name);
        FREEING char *const number = read_text_at(dirfd(disks), path);
        if (number == NULL) {
            result = errno == ENOENT ? 0 : -1;
            continue;
        }
        FREEING char *const line =
            format_text("%.*s %s", (int)strcspn(number, "\n"), number, value);
        result = write_text_at(directory, file, line) < 0 && errno != ENODEV ? -1 : 0;
    }
    const int error = errno;
    if (disks != NULL)
        closedir(disks);
    errno = error;
    return result;
}

static bool is_harmless(const struct cgroup_write *write, int error)
{
    struct sysinfo host;
    if ((write->flags & CGROUP_SWAP) && error == ENOENT)
        return sysinfo(&host) == 0 && host.totalswap == 0;
    /* Version 1 refuses a quota above the parent's, and that tighter one then holds. */
    return write->controller == CONTROLLER_CPU && write->flags == CGROUP_V1 && error == EINVAL;
}

static void write_one(const struct launch *launch, int directory, const struct cgroup_write *write)
{
    const struct policy *policy = &launch->bundle.policy;
    const char *file = policy_text(policy, write->file);
    const char *value = policy_text(policy, write->value);
    const unsigned long tasks = strtoul(value, NULL, 10);
    if (write->limit == LIMIT_PROCESSES && launch->options.hold != NULL && tasks < MOST_PIDS)
        value = format_text("%lu", tasks + 1); /* init's second thread */
    const int result = write->flags & CGROUP_EACH_DISK ? write_for_each_disk(directory, file, value)
                                                       : write_text_at(directory, file, value);
    const int error = errno;
    if (result < 0 && !is_harmless(write, error))
        fail_rule(policy, write->origin, "cannot write the cgroup's %s: %s%s", file,
                  strerror(error),
                  write->flags & CGROUP_SWAP ? "; turn swap accounting on, or swap off" : "");
}

/* Version 1 kills one process and lets the rest go on, so the supervisor must hear of it. */
static int watch_memory(int directory)
{
    const int event = must(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "watch the memory limit");
    CLOSING const int control = must(openat(directory, "memory.oom_control", O_RDONLY | O_CLOEXEC),
                                     "watch the memory limit");
    FREEING char *const request = format_text("%d %d", event, control);
    must(write_text_at(directory, "cgroup.event_control", request), "watch the memory limit");
    return event;
}

static void check_disk_io(const struct policy *policy, const struct limit *limit)
{
    static const char gap[] =
        "cgroup version 1 slows reads and direct writes, but not buffered ones";
    char rule[512];
    if (!(limit->flags & RULE_BEST_EFFORT))
        fail_rule(policy, limit->origin, "%s; use version 2, or add `best-effort`", gap);
    notice("%s: %s", policy_cite(policy, limit->origin, rule, sizeof(rule)), gap);
}

void limits_write(struct cgroups *cgroups, const struct launch *launch)
{
    const struct policy *policy = &launch->bundle.policy;
    FOR_EACH(write, launch->bundle.cgroup_writes) {
        const uint32_t version =
            is_unified(&cgroups->found, write->controller) ? CGROUP_V2 : CGROUP_V1;
        if ((write->flags & version) && !(launch->approximated & (1U << write->limit)))
            write_one(launch, cgroups_directory(cgroups, write->controller), write);
    }
    FOR_EACH(limit, policy->limits) {
        if (is_unified(&cgroups->found, controller_of(limit)) ||
            (launch->approximated & (1U << limit->kind)))
            continue;
        if (limit->kind == LIMIT_MEMORY)
            cgroups->out_of_memory = watch_memory(cgroups_directory(cgroups, CONTROLLER_MEMORY));
        else if (limit->kind == LIMIT_DISK_IO)
            check_disk_io(policy, limit);
    }
}

int64_t limits_cpu_time_ms(const struct cgroups *cgroups)
{
    static const char key[] = "usage_usec ";
    FREEING char *const text =
        read_text_at(cgroups_directory(cgroups, CONTROLLER_UNIFIED), "cpu.stat");
    if (text == NULL || strncmp(text, key, strlen(key)) != 0)
        fail("cannot read the run's CPU time: %m");
    return strtoll(text + strlen(key), NULL, 10) / 1000;
}

bool limits_ran_out_of_memory(const struct cgroups *cgroups)
{
    const int directory = cgroups_directory(cgroups, CONTROLLER_MEMORY);
    const bool unified = is_unified(&cgroups->found, CONTROLLER_MEMORY);
    return directory >= 0 &&
           read_number_at(directory, unified ? "memory.events" : "memory.oom_control",
                          "oom_kill ") > 0;
}

uint64_t limits_refused_forks(const struct cgroups *cgroups)
{
    const int directory = cgroups_directory(cgroups, CONTROLLER_PIDS);
    return directory < 0 ? 0 : read_number_at(directory, "pids.events", "max ");
}

static int64_t counted(const struct cgroups *cgroups, enum controller controller, const char *file,
                       const char *key)
{
    const int directory = cgroups_directory(cgroups, controller);
    const uint64_t value = directory < 0 ? 0 : read_number_at(directory, file, key);
    return value == 0 ? -1 : (int64_t)value;
}

void limits_usage(const struct cgroups *cgroups, struct usage *usage)
{
    const bool unified = is_unified(&cgroups->found, CONTROLLER_MEMORY);
    const int64_t microseconds = counted(cgroups, CONTROLLER_UNIFIED, "cpu.stat", "usage_usec ");
    if (microseconds >= 0)
        usage->cpu_ms = microseconds / 1000;
    usage->memory = counted(cgroups, CONTROLLER_MEMORY,
                            unified ? "memory.peak" : "memory.max_usage_in_bytes", "");
    usage->processes = counted(cgroups, CONTROLLER_PIDS, "pids.peak", "");
}
