/*
 * This module keeps what `ambit ps` shows of a run, and words it as JSON. The monitor calls it,
 * without privilege.
 */
#pragma once

#include "enforcer/services/monitor/questions.h"

struct run_status {
    const struct launch *launch;
    int64_t clock_began_ms;
    int64_t warm_cpu_us; /* what was used before that */
    LIST(struct refusal {
        char *line;
        uint64_t count;
        int64_t last_ms;
    })
    latest; /* oldest first */
    uint64_t refusals;
    int64_t measured[LIMIT_KINDS]; /* by init, where no cgroup counts; or -1 */
};

struct run_status run_status_open(const struct launch *launch);

/* For a sandbox that has an owner, whose clocks start later than its launch. */
void run_status_start_clocks(struct run_status *status);
/* Keeps the report if it is a refusal that a person would want to hear of, or an EVENT_USAGE. */
void run_status_note(struct run_status *status, const struct report *report);

/* `output` is what has counted against that limit. The caller owns the result. */
json_t *run_status_json(const struct run_status *status, const struct questions *questions,
                        uint64_t output);
