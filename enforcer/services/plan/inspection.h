/*
 * This module does the planner's part for `request` and `secret` rules, apart from the trust stores
 * of stores/. The planner calls it with the caller's right to read files, and `ambit` with its
 * user's.
 */
#pragma once

#include "enforcer/lib/host/authorities.h"
#include "enforcer/services/plan/view.h"

/* Hides the file of each `--secret`. */
void inspection_hide_secrets(struct expansion *expansion);

/*
 * Calls `set` for at most TRUST_VARIABLES variables, and one more for each `secret` rule. Their
 * values already take the policy's own `env` and `setenv` into account, so they are set last.
 */
void inspection_variables(const struct view *view, void *environment,
                          void (*set)(void *environment, const char *name, const char *value));
