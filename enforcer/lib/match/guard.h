/*
 * This module decides whether a guard's words apply to a command's arguments. The services and the
 * compiler call it; it makes no system call, and needs no rights.
 */
#pragma once

#include "enforcer/lib/bundle/rules.h"

/*
 * Whether a `deny`, `only` or `ask` guard stands in the way of these arguments, which do not
 * include the command's own name and end with NULL. `rate` and `total` never do: they only count.
 */
bool guard_objects(const struct policy *policy, const struct guard *guard,
                   const char *const *arguments);

/* Whether the guard has no word but a lone `*`. */
bool guard_matches_any_argument(const struct policy *policy, const struct guard *guard);
