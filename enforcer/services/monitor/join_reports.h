/*
 * This module is the monitor's side of a held sandbox. Each joiner is told what a plain run would
 * print: what was refused while its command ran, and which limit ended it. All draw on one `limit
 * output`. The monitor calls it, without privilege.
 */
#pragma once

#include "enforcer/services/monitor/explainer.h"
#include "sdk/c/join/request.h"

struct join_reports {
    const struct launch *launch;
    int poller; /* readable when `join_reports_serve` has work; -1 if the sandbox is not held */
    LIST(struct explainer) joiners; /* each owns its `channel` */
};

struct join_reports join_reports_open(const struct launch *launch);

/* Takes `connection` over. */
void join_reports_add(struct join_reports *join_reports, int connection, enum join_telling telling);
void join_reports_explain(struct join_reports *join_reports, const struct report *report);

/* Returns true if a joiner has more output than is left. */
bool join_reports_serve(struct join_reports *join_reports, uint64_t *output_left);

void join_reports_finish(const struct join_reports *join_reports, const struct outcome *outcome,
                         uint64_t output_left);
