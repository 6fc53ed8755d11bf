/* What `request` and `secret` rules add to a sandbox: trust in the run's authority, and stand-ins.
 */
#pragma once

#include "enforcer/helper/plan/view.h"

enum {
    TRUST_VARIABLES = 9
};

/* Hides the file of each `--secret`. */
void inspection_hide_secrets(struct expansion *expansion);

/* The generated files that hold the authority, given what `view` shows. The list is on the heap. */
grant_list inspection_files(const struct view *view);

/* Calls `set` for at most TRUST_VARIABLES variables, and one more for each `secret` rule. */
void inspection_variables(const struct launch *launch, void *environment,
                          void (*set)(void *environment, const char *name, const char *value));
