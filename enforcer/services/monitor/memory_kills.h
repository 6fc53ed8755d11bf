/*
 * This module notices when the kernel kills a process under `limit memory ... kill-largest`. It
 * reads a counter of the run's cgroup a few times a second, since version 1 has no event that
 * follows the kill. The monitor calls it, without privilege.
 */
#pragma once

#include "enforcer/lib/base/launch.h"
#include "enforcer/services/common/report.h"

struct memory_kills {
    const char *cgroup; /* NULL if there is nothing to watch */
    origin_id origin;
    uint64_t reported;
    int64_t due_ms;
    char text[128];
};

struct memory_kills memory_kills_open(const struct launch *launch);

/* A timeout for `poll`. */
int memory_kills_wait_ms(const struct memory_kills *kills);

/* Gives an EVENT_LIMIT for the kills since the last one. It holds until the next call. */
bool memory_kills_next(struct memory_kills *kills, struct report *report);
