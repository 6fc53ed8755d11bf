/*
 * Writes the bundle's limits to the run's cgroups, and reads back what ends a run. The compiler has
 * chosen each file and value, and the bundle's reader has checked that no file name has a slash.
 */
#include <dirent.h>
#include <sys/eventfd.h>
#include <sys/sysinfo.h>

#include "enforcer/core/core.h"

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

void limits_write(struct cgroups *cgroups, const struct launch *launch)
{
    FOR_EACH(write, launch->bundle.cgroup_writes) {
        const uint32_t version =
            cgroups_are_unified(cgroups, write->controller) ? CGROUP_V2 : CGROUP_V1;
        if ((write->flags & version) && !(launch->approximated & (1U << write->limit)))
            write_one(launch, cgroups_directory(cgroups, write->controller), write);
    }
    const int memory = cgroups_directory(cgroups, CONTROLLER_MEMORY);
    if (policy_limit(&launch->bundle.policy, LIMIT_MEMORY) != NULL && memory >= 0 &&
        !cgroups_are_unified(cgroups, CONTROLLER_MEMORY) &&
        policy_setting(&launch->bundle.policy, SETTING_KILL_LARGEST) == NULL)
        cgroups->out_of_memory = watch_memory(memory);
}

/* This fails if the time cannot be read, since the limit would then not hold. */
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
    const bool unified = cgroups_are_unified(cgroups, CONTROLLER_MEMORY);
    return directory >= 0 &&
           read_number_at(directory, unified ? "memory.events" : "memory.oom_control",
                          "oom_kill ") > 0;
}
