/* Resolution turns syntax trees into the resolved policy. */
#pragma once

#include "compiler/front/load/load_policy.h"
#include "compiler/front/values/request_syntax.h"

/* What the compiler knows about an origin, beyond what a bundle holds. */
struct origin_source {
    struct span span;
    bool used; /* for a parameter: some rule refers to it */
};

/* A rule that merging dropped, and the rule that made it needless. */
struct redundancy {
    origin_id dropped;
    origin_id kept;
};

struct resolution {
    struct policy policy;
    expectation_table expectations;
    TABLE(struct origin_source) sources; /* one for each origin */
    TABLE(struct redundancy) redundancies;
    const struct rule *header; /* the top policy's `ambit 1`, or NULL */
    struct diagnostics *diagnostics;
};

/* Needs at least one unit. After an error the policy is well formed, but lacks rules. */
struct resolution *resolve(struct units units, struct diagnostics *diagnostics);

/* Points at the rule; for one in the standard library, at the `use` that brought it in. */
void report_at_origin(const struct resolution *resolution, origin_id origin,
                      const struct problem *problem, const struct warning_kind *warning);

bool origin_is_built_in(const struct resolution *resolution, origin_id origin);
/* "`RULE` (FILE:LINE)". */
const char *origin_cite(const struct resolution *resolution, origin_id origin);
