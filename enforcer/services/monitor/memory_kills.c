/* This file turns a rise in the cgroup's count of kills into a report. */
#include "enforcer/services/monitor/memory_kills.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>

enum {
    INTERVAL_MS = 200
};

struct memory_kills memory_kills_open(const struct launch *launch)
{
    const struct limit *limit = policy_limit(&launch->bundle.policy, LIMIT_MEMORY);
    if (!policy_kills_largest(&launch->bundle.policy) ||
        (launch->approximated & (1U << LIMIT_MEMORY)))
        return (struct memory_kills){0};
    return (struct memory_kills){.cgroup = launch->cgroups[CONTROLLER_MEMORY],
                                 .origin = limit->origin};
}

int memory_kills_wait_ms(const struct memory_kills *kills)
{
    const int64_t left = kills->due_ms - now_ms();
    return kills->cgroup == NULL ? -1 : (int)MAX(left, 0);
}

static uint64_t count_in(const char *cgroup, const char *file)
{
    FREEING char *const path = format_text("%s/%s", cgroup, file);
    return read_number_at(AT_FDCWD, path, "oom_kill ");
}

/* The kernel tells only its own log which process it chose. */
bool memory_kills_next(struct memory_kills *kills, struct report *report)
{
    if (kills->cgroup == NULL)
        return false;
    const uint64_t count =
        count_in(kills->cgroup, "memory.events") + count_in(kills->cgroup, "memory.oom_control");
    kills->due_ms = now_ms() + INTERVAL_MS;
    if (count <= kills->reported)
        return false;
    kills->reported = count;
    (void)snprintf(kills->text, sizeof(kills->text),
                   "memory ran out, so the largest process was killed (%ju so far)",
                   (uintmax_t)count);
    *report = (struct report){
        .event = {.kind = EVENT_LIMIT, .cause = CAUSE_BUDGET, .origin = kills->origin},
        .text = kills->text,
        .size = strlen(kills->text)};
    return true;
}
