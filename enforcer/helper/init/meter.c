#include "enforcer/helper/init/meter.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "enforcer/base/descendants.h"
#include "enforcer/base/fail.h"

enum {
    INTERVAL_MS = 50
};

#define SAMPLED "it is checked 20 times a second, and passing it ends the run"

static const char *const substitutes[LIMIT_KINDS] = {
    [LIMIT_MEMORY] = SAMPLED,
    [LIMIT_CPU_TIME] = SAMPLED,
    [LIMIT_PROCESSES] = SAMPLED,
    [LIMIT_CPU] = "the workload starts on that many cores, rounded up",
    [LIMIT_DISK_IO] = "the workload gets the lowest disk priority",
};

struct meter meter_open(const struct launch *launch)
{
    struct meter meter = {.policy = &launch->bundle.policy};
    FOR_EACH(limit, meter.policy->limits) {
        const char *substitute = substitutes[limit->kind];
        if (!(launch->approximated & (1U << limit->kind)) || substitute == NULL)
            continue;
        if (limit->kind == LIMIT_PROCESSES && counts_processes_apart(launch))
            substitute = "RLIMIT_NPROC applies";
        if (strcmp(substitute, SAMPLED) == 0)
            meter.kinds |= 1U << limit->kind;
        char rule[512];
        notice("%s: no cgroup holds this best-effort limit; %s",
               policy_cite(meter.policy, limit->origin, rule, sizeof(rule)), substitute);
    }
    return meter;
}

int meter_wait_ms(const struct meter *meter)
{
    if (meter->kinds == 0)
        return -1;
    const int64_t left = meter->due_ms - now_ms();
    return left < 0 ? 0 : (int)left;
}

/* The time of a process and of the children that it has reaped, from fields 14 to 17 of `stat`. */
static uint64_t cpu_time_ms(int process)
{
    FREEING char *const text = read_text_at(process, "stat");
    char *rest = text == NULL ? NULL : strrchr(text, ')');
    uint64_t ticks = 0;
    for (int field = 2; field <= 17 && rest != NULL; field++) {
        const char *value = strsep(&rest, " ");
        ticks += field >= 14 ? strtoull(value, NULL, 10) : 0;
    }
    return ticks * 1000 / (uint64_t)sysconf(_SC_CLK_TCK);
}

/* Shared pages are counted once, unless the process has made itself unreadable. */
static uint64_t memory_bytes(int process)
{
    const uint64_t shares = read_number_at(process, "smaps_rollup", "Pss:");
    const uint64_t resident = shares != 0 ? shares : read_number_at(process, "status", "VmRSS:");
    return (resident + read_number_at(process, "status", "VmSwap:")) << 10;
}

static void measure(const struct meter *meter, pid_t pid, pid_list *found, uint64_t *used)
{
    FREEING char *const path = format_text("/proc/%d/task", pid);
    DIR *threads = opendir(path);
    if (threads == NULL)
        return;
    const bool is_init = pid == getpid();
    uint64_t memory = 0;
    for (const struct dirent *thread; (thread = readdir(threads)) != NULL;) {
        if (thread->d_name[0] == '.')
            continue;
        list_children(pid, (pid_t)strtol(thread->d_name, NULL, 10), found);
        used[LIMIT_PROCESSES] += !is_init;
        /* Any thread shows the process's memory, but for a first one that has exited. */
        if (memory == 0 && !is_init && (meter->kinds & (1U << LIMIT_MEMORY))) {
            CLOSING const int task = openat(dirfd(threads), thread->d_name, O_PATH | O_CLOEXEC);
            memory = memory_bytes(task);
        }
    }
    CLOSING const int process = openat(dirfd(threads), "..", O_PATH | O_CLOEXEC);
    closedir(threads);
    used[LIMIT_CPU_TIME] += cpu_time_ms(process);
    used[LIMIT_MEMORY] += memory;
}

int meter_check(struct meter *meter)
{
    if (meter_wait_ms(meter) != 0)
        return -1;
    uint64_t used[LIMIT_KINDS] = {0};
    pid_list found = {0};
    *PUSH(found) = getpid();
    for (size_t i = 0; i < found.count; i++)
        measure(meter, found.items[i], &found, used);
    free(found.items);

    meter->due_ms = now_ms() + INTERVAL_MS;
    FOR_EACH(limit, meter->policy->limits)
        if ((meter->kinds & (1U << limit->kind)) && used[limit->kind] > limit->value) {
            meter->kinds = 0;
            return (int)limit->kind;
        }
    return -1;
}
