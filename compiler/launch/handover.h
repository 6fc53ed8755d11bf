/* What `ambit` needs in order to hand a bundle to `ambit-run` without a file. */
#pragma once

#include "compiler/compile.h"

/* The `ambit-run` beside this program, or NULL. The caller's PATH must never choose the enforcer.
 */
char *handover_enforcer(struct arena *arena);

/* Gives a descriptor that survives `exec`, and is none of the standard three. Returns any fault. */
const char *handover_bundle(const struct compilation *result, int *held);
