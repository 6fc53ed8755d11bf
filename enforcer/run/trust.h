/* Decides whether a bundle must be signed, and by whom. docs/signing.md has the model. */
#pragma once

#include "enforcer/lib/base/launch.h"

/*
 * Fails the run unless `launch->bytes`, not yet parsed, are signed as `--trust` or the machine's
 * signers demand. Adds the files that it read to those that the workload must not change.
 */
void trust_check(struct launch *launch);
