/*
 * The monitor's side of a held sandbox. Each joiner is told what a plain run would print: what was
 * refused while its command ran, and which limit ended it. All draw on one `limit output`.
 */
#pragma once

#include "enforcer/services/monitor/explain.h"

struct audience {
    const struct launch *launch;
    int poller; /* readable when `audience_serve` has work; -1 if the sandbox is not held */
    LIST(struct explainer) joiners; /* each owns its `channel` */
};

struct audience audience_open(const struct launch *launch);

/* Takes `connection` over. */
void audience_admit(struct audience *audience, int connection, bool quiet);
void audience_explain(struct audience *audience, const struct report *report);

/* Returns true if a joiner has more output than is left. */
bool audience_serve(struct audience *audience, uint64_t *output_left);

void audience_dismiss(const struct audience *audience, const struct outcome *outcome,
                      uint64_t output_left);
