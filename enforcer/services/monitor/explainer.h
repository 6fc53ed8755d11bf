/*
 * This module tells the user what was refused, and which rule would allow it. The monitor calls it,
 * without privilege.
 */
#pragma once

#include "enforcer/lib/base/launch.h"
#include "enforcer/services/common/report.h"

enum {
    MOST_EXPLAINED = 8,
    MOST_TRACED = 200
};

struct explainer {
    const struct launch *launch;
    LIST(char *) said;    /* lines printed when they happened, each once */
    LIST(char *) pending; /* lines kept for a run that fails, is traced or is attended */
    uint64_t unlisted;
    bool nameless_lookup; /* worth a line only if no lookup had a name */
    bool named_lookup;
    bool silent;
    bool as_data; /* a call through libambit, to which join_reports.c sends each at once */
    /* If set, lines go here and not to standard error. */
    void (*tell)(const struct explainer *explainer, const char *line);
    int channel;
};

#define NAMELESS_LOOKUP "refused a name lookup; a `connect` rule for the name would allow it"

/* Notes a lookup's name. Returns the words for the report if they are new, for `free`; or NULL. */
char *explain_if_new(struct explainer *explainer, const struct report *report);

/* The words for a refusal, for `free`; or NULL if it is not worth a line. */
char *explain_line(const struct launch *launch, const struct report *report);
void explain_at_once(const struct explainer *explainer, const char *line);

/* Refusals by guards and budgets are printed at once, since the workload's own error would mislead.
 */
void explain_event(struct explainer *explainer, const struct report *report);
void explain_outcome(const struct explainer *explainer, const struct outcome *outcome);
/* Frees all that it has heard, and starts afresh. */
void explainer_forget(struct explainer *explainer);
