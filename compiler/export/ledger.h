/*
 * What becomes of each rule in an export. A rule is lost unless a target says that it is kept, so a
 * kind of rule that a target has never heard of cannot slip through.
 */
#pragma once

#include <stdio.h>

#include "compiler/base/buffer.h"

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

struct ledger {
    struct arena *arena;
    const struct policy *policy;
    bool *judged; /* one for each origin */
    TABLE(struct loss) losses;
    text_list notes; /* what the export relies on, and cannot check */
};

struct ledger ledger_open(struct arena *arena, const struct policy *policy);

/* A loss outweighs a `keep` of the same rule, whichever comes first. */
void ledger_keep(struct ledger *ledger, origin_id origin);
void ledger_lose(struct ledger *ledger, origin_id origin, enum loss_effect effect, const char *why);
void ledger_widen_baseline(struct ledger *ledger, const char *kind, const char *why);
void ledger_note(struct ledger *ledger, const char *note);

/* Adds the rules that nobody has judged, and puts the losses in order. */
void ledger_close(struct ledger *ledger);

void ledger_print(const struct ledger *ledger, FILE *out);
/* The kinds of loss that `accepted` leaves out, with commas between them; empty if none. */
const char *ledger_unaccepted(const struct ledger *ledger, text_list accepted);

/* Every word that `--accept-loss` takes; NULL past the last. */
const char *loss_kind_at(size_t index);
