/*
 * This module makes the records of docs/formats.md, without the members that the audit service
 * adds. The caller owns each. The monitor calls it, without privilege.
 */
#pragma once

#include "enforcer/lib/base/launch.h"
#include "enforcer/lib/formats/audit_chain.h"
#include "enforcer/lib/formats/json.h"
#include "enforcer/services/common/report.h"

extern const char *const limit_names[LIMIT_KINDS];

/* What the monitor itself has counted. */
struct totals {
    int64_t wall_ms;
    uint64_t sent;
    uint64_t received;
    uint64_t output;
};

/* The report's strings, from `first` on. */
json_t *record_words(const struct report *report, const char *first);
json_t *record_event(const struct bundle *bundle, const struct report *report);

/* A counter of the run's cgroup for this controller, or -1. */
int64_t cgroup_count(const struct launch *launch, enum controller controller, const char *file,
                     const char *key);
/* Each of the policy's limits, with the amount of its kind; -1 stands for unknown. */
json_t *record_use_of_limits(const struct launch *launch, const int64_t amounts[LIMIT_KINDS]);

/* The name of the top policy's file, or null. */
json_t *record_policy_file(const struct policy *policy);

json_t *record_start(const struct launch *launch, const struct report *command);
json_t *record_limit(const struct policy *policy, enum limit_kind kind);
/* `outcome` is NULL if the supervisor ended without sending one. */
json_t *record_exit(const struct launch *launch, const struct outcome *outcome,
                    const struct totals *totals);
