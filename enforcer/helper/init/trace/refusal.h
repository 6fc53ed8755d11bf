/* Under `--trace`, answers for the allowlist. */
#pragma once

#include <linux/seccomp.h>

#include "enforcer/helper/init/init.h"

/*
 * Returns 0 if the allowlist allows the call; else reports it, and returns the allowlist's errno.
 * The program reads only registers, which the workload cannot change while it waits.
 */
int refusal_answer(const struct sandbox *sandbox, const struct seccomp_notif *call);
