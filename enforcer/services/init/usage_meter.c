/*
 * This file samples the memory, CPU time and threads of the workload's processes from /proc. Init
 * calls it with the workload's user and no capability.
 */
#include "enforcer/services/init/usage_meter.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "enforcer/lib/base/descendants.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/host/transient_error.h"
#include "enforcer/services/common/packet.h"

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

struct usage_meter usage_meter_open(const struct sandbox *sandbox)
{
    const struct launch *launch = sandbox->launch;
    struct usage_meter meter = {.policy = &launch->bundle.policy,
                                .events = sandbox->events,
                                .is_warm = launch->options.owner != NULL};
    FOR_EACH(limit, meter.policy->limits) {
        const char *substitute = substitutes[limit->kind];
        if (!(launch->approximated & (1U << limit->kind)) || substitute == NULL)
            continue;
        if (limit->kind == LIMIT_PROCESSES && counts_processes_apart(launch))
            substitute = "RLIMIT_NPROC applies";
        if (strcmp(substitute, SAMPLED) == 0)
            meter.kinds |= 1U << limit->kind;
        if (limit->flags & RULE_KILL_LARGEST)
            substitute =
                "it is checked 20 times a second, and passing it kills the largest process";
        const bool unseen = limit->kind == LIMIT_MEMORY && launch->in_place;
        char rule[512];
        notice("%s: no cgroup holds this best-effort limit; %s%s",
               policy_cite(meter.policy, limit->origin, rule, sizeof(rule)), substitute,
               unseen ? "; in place no runtime can see it, so give each its heap's size" : "");
    }
    if (meter.kinds & (1U << LIMIT_MEMORY))
        meter.mounts = memory_mounts_open(sandbox);
    return meter;
}

int usage_meter_wait_ms(const struct usage_meter *meter)
{
    if (meter->kinds == 0 || meter->is_warm)
        return -1;
    const int64_t left = meter->due_ms - now_ms();
    return left < 0 ? 0 : (int)left;
}

struct process {
    pid_t pid;
    pid_t parent; /* the thread that made or adopted it */
    uint64_t used[LIMIT_KINDS];
};

typedef LIST(struct process) process_list;

/* The threads of a process, or none if it is gone. */
static pid_list list_threads(pid_t pid)
{
    FREEING char *const path = format_text("/proc/%d/task", pid);
    pid_list threads = {0};
    DIR *directory = opendir(path);
    if (directory == NULL && is_transient_error(errno))
        fail("cannot measure the workload for its best-effort limits: %m");
    for (const struct dirent *entry; directory != NULL && (entry = readdir(directory)) != NULL;)
        if (entry->d_name[0] != '.')
            *PUSH(threads) = (pid_t)strtol(entry->d_name, NULL, 10);
    if (directory != NULL)
        closedir(directory);
    return threads;
}

/* A process that changes parents during the search can be met twice. */
static void add_once(process_list *all, pid_t pid, pid_t parent)
{
    FOR_EACH(process, *all)
        if (process->pid == pid)
            return;
    *PUSH(*all) = (struct process){.pid = pid, .parent = parent};
}

/* Init comes first, and each parent before its children. */
static process_list list_processes(void)
{
    process_list all = {0};
    add_once(&all, getpid(), 0);
    for (size_t i = 0; i < all.count; i++) {
        const pid_list threads = list_threads(all.items[i].pid);
        FOR_EACH(thread, threads) {
            pid_list children = {0};
            list_children(all.items[i].pid, *thread, &children);
            FOR_EACH(child, children)
                add_once(&all, *child, *thread);
            free(children.items);
        }
        free(threads.items);
    }
    return all;
}

/*
 * Fields 14 and 15 of `stat` are a process's own time, and 16 and 17 that of the children that it
 * has reaped. Init's own is left out: it is mostly the cost of this measuring.
 */
static uint64_t cpu_time_ms(pid_t pid)
{
    FREEING char *const path = format_text("/proc/%d/stat", pid);
    FREEING char *const text = read_text_at(AT_FDCWD, path);
    char *rest = text == NULL ? NULL : strrchr(text, ')');
    const int first = pid == getpid() ? 16 : 14;
    uint64_t ticks = 0;
    for (int field = 2; field <= 17 && rest != NULL; field++) {
        const char *value = strsep(&rest, " ");
        ticks += field >= first ? strtoull(value, NULL, 10) : 0;
    }
    return ticks * 1000 / (uint64_t)sysconf(_SC_CLK_TCK);
}

/* Any thread shows the process's memory, but for a first one that has exited. */
static uint64_t memory_bytes(const struct process *process, const pid_list *threads,
                             const memory_mounts *counted)
{
    uint64_t bytes = 0;
    if (memory_is_borrowed(process->pid, process->parent))
        return 0;
    for (size_t i = 0; i < threads->count && bytes == 0; i++) {
        FREEING char *const path = format_text("/proc/%d/task/%d", process->pid, threads->items[i]);
        CLOSING const int task = open(path, O_PATH | O_CLOEXEC);
        bytes = memory_of_process(task, counted);
    }
    return bytes;
}

/* The files in memory are booked to init. Unless `exactly`, those that are mapped count twice. */
static struct process measure(const struct usage_meter *meter, struct process process, bool exactly)
{
    const bool is_init = process.pid == getpid();
    const pid_list threads = is_init ? (pid_list){0} : list_threads(process.pid);
    process.used[LIMIT_PROCESSES] = threads.count;
    if (meter->kinds & (1U << LIMIT_CPU_TIME))
        process.used[LIMIT_CPU_TIME] = cpu_time_ms(process.pid);
    if (meter->kinds & (1U << LIMIT_MEMORY))
        process.used[LIMIT_MEMORY] =
            is_init ? memory_of_files(&meter->mounts)
                    : memory_bytes(&process, &threads, exactly ? &meter->mounts : NULL);
    free(threads.items);
    return process;
}

static int find_spent(const struct usage_meter *meter, const process_list *all)
{
    FOR_EACH(limit, meter->policy->limits) {
        const uint64_t spared = limit->kind == LIMIT_CPU_TIME ? meter->warm_cpu_ms : 0;
        uint64_t used = 0;
        FOR_EACH(process, *all)
            used += process->used[limit->kind];
        if ((meter->kinds & (1U << limit->kind)) && used > limit->value + spared)
            return (int)limit->kind;
    }
    return -1;
}

/*
 * The processes are read one after another, so the sum can hold what never existed at one time: the
 * pages of a process that then exited, and the same pages again as the grown share of its sibling.
 * The smaller of two readings of each process is no more than it had between them.
 */
static void measure_again(const struct usage_meter *meter, const process_list *all)
{
    for (size_t i = 0; i < all->count; i++) {
        struct process *process = &all->items[i];
        const struct process again = measure(meter, *process, true);
        for (size_t kind = 0; kind < LIMIT_KINDS; kind++)
            if (again.used[kind] < process->used[kind])
                process->used[kind] = again.used[kind];
    }
}

/* Returns false if no kill can help, because the files in memory pass the limit by themselves. */
static bool kill_largest(struct usage_meter *meter, const process_list *all)
{
    const struct limit *limit = policy_limit(meter->policy, LIMIT_MEMORY);
    struct process *largest = NULL;
    for (size_t i = 1; i < all->count; i++)
        if (largest == NULL || all->items[i].used[LIMIT_MEMORY] > largest->used[LIMIT_MEMORY])
            largest = &all->items[i];
    if (largest == NULL || all->items[0].used[LIMIT_MEMORY] > limit->value)
        return false;
    FREEING char *const path = format_text("/proc/%d/comm", largest->pid);
    FREEING char *const name = read_text_at(AT_FDCWD, path);
    FREEING char *const action = format_text(
        "memory ran out, so the largest process was killed (%.*s, pid %d)",
        name == NULL ? 0 : (int)strcspn(name, "\n"), name == NULL ? "" : name, largest->pid);
    const struct event event = {
        .kind = EVENT_LIMIT, .cause = CAUSE_BUDGET, .origin = limit->origin, .pid = largest->pid};
    /* One that is slow to die is chosen again, which spares the others. */
    if (kill(largest->pid, SIGKILL) == 0 && largest->pid != meter->victim)
        packet_report(meter->events, event, action, "");
    meter->victim = largest->pid;
    for (size_t i = 0; i < all->count; i++)
        all->items[i].used[LIMIT_MEMORY] = 0;
    return true;
}

void usage_meter_start(struct usage_meter *meter)
{
    meter->is_warm = false;
    meter->due_ms = now_ms() + INTERVAL_MS;
    if (!(meter->kinds & (1U << LIMIT_CPU_TIME)))
        return;
    const process_list all = list_processes();
    FOR_EACH(process, all)
        meter->warm_cpu_ms += cpu_time_ms(process->pid);
    free(all.items);
}

int usage_meter_check(struct usage_meter *meter)
{
    if (usage_meter_wait_ms(meter) != 0)
        return -1;
    const process_list all = list_processes();
    for (size_t i = 0; i < all.count; i++)
        all.items[i] = measure(meter, all.items[i], false);
    if (find_spent(meter, &all) >= 0)
        measure_again(meter, &all);
    memset(meter->used, 0, sizeof(meter->used));
    FOR_EACH(process, all)
        for (size_t kind = 0; kind < LIMIT_KINDS; kind++)
            meter->used[kind] += process->used[kind];
    int spent = find_spent(meter, &all);
    if (spent == LIMIT_MEMORY && policy_kills_largest(meter->policy) && kill_largest(meter, &all))
        spent = find_spent(meter, &all);
    free(all.items);

    meter->due_ms = now_ms() + INTERVAL_MS;
    if (spent >= 0)
        meter->kinds = 0;
    return spent;
}

void usage_meter_report(const struct usage_meter *meter, int events)
{
    struct packet packet;
    packet_begin(&packet, (struct event){.kind = EVENT_USAGE});
    for (size_t kind = 0; kind < LIMIT_KINDS; kind++) {
        FREEING char *const used = format_text("%ju", (uintmax_t)meter->used[kind]);
        packet_add(&packet, meter->kinds & (1U << kind) ? used : "");
    }
    packet_send(&packet, events);
}
