/* These functions let `ambit` start `ambit-run` with a bundle that was never saved. */
#pragma once

#include "compiler/back/compile.h"

/*
 * The `ambit-run` beside this program, or NULL. The caller's PATH must never choose the enforcer.
 */
char *enforcer_path(struct arena *arena);

/* Gives a descriptor that survives `exec`, and is none of the standard three. Returns any fault. */
const char *bundle_to_descriptor(const struct compilation *result, int *held);
