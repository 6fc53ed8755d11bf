/*
 * The rule coverage records what becomes of each rule in an export. A rule is lost unless a target
 * says that it is kept, so a kind of rule that a target has never heard of cannot slip through.
 */
#pragma once

#include <stdio.h>

#include "compiler/base/text.h"

enum loss_effect {
    LOSS_WIDER,   /* the workload can do what the policy refuses */
    LOSS_NARROWER /* it cannot do what the policy allows */
};

struct loss {
    origin_id origin; /* ORIGIN_BASELINE for what a policy refuses by having no rule */
    const char *kind; /* as `--accept-loss` names it */
    enum loss_effect effect;
    const char *why;
};

struct rule_coverage {
    struct arena *arena;
    const struct policy *policy;
    bool *assessed; /* one for each origin */
    TABLE(struct loss) losses;
    text_list notes; /* what the export relies on, and cannot check */
};

struct rule_coverage coverage_open(struct arena *arena, const struct policy *policy);

/* A loss outweighs a `keep` of the same rule, whichever comes first. */
void coverage_keep(struct rule_coverage *coverage, origin_id origin);
void coverage_lose(struct rule_coverage *coverage, origin_id origin, enum loss_effect effect,
                   const char *why);
void coverage_widen_baseline(struct rule_coverage *coverage, const char *kind, const char *why);
void coverage_note(struct rule_coverage *coverage, const char *note);

/* Adds the rules that nobody has assessed, and puts the losses in order. */
void coverage_close(struct rule_coverage *coverage);

void coverage_print(const struct rule_coverage *coverage, FILE *out);
/* The kinds of loss that `accepted` leaves out, with commas between them; empty if none. */
const char *coverage_unaccepted(const struct rule_coverage *coverage, text_list accepted);

/* Every word that `--accept-loss` takes; NULL past the last. */
const char *loss_kind_at(size_t index);
