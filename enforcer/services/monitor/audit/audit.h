/*
 * This module keeps the audit log of one run. Without a file, and once it is closed, its functions
 * do nothing. The monitor calls it, without privilege.
 */
#pragma once

#include "enforcer/services/common/conceal.h"
#include "enforcer/services/monitor/audit/log_throttle.h"
#include "enforcer/services/monitor/audit/records.h"

#define ANSWERED_BY_APPROVER "approver"
#define ANSWERED_BY_OWNER "owner"

struct audit {
    const struct launch *launch;
    struct log_writer writer;
    struct log_throttle throttle;
    secret_list secrets;
    struct totals totals;
    int64_t began_ms;
};

/* Writes the start record. `file` may be -1. */
void audit_begin(struct audit *audit, const struct launch *launch, int file);
/* `labels` are a JSON object for this record and all later ones; or NULL if they stay the same. */
void audit_hand_out(struct audit *audit, const char *labels);
void audit_event(struct audit *audit, const struct report *report);
/* A question, and then its one answer. `by` is NULL if nobody gave it. */
void audit_question(struct audit *audit, const struct report *report, uint64_t id);
void audit_answer(struct audit *audit, const struct report *report, uint64_t id, const char *answer,
                  const char *by);

/* Writes what is ready. Returns how many milliseconds it is until more will be, or -1. */
int audit_flush(struct audit *audit);

/* Writes the exit record. `outcome` may be NULL; `output` is what counted against that limit. */
void audit_close(struct audit *audit, const struct outcome *outcome, uint64_t output);
