/* The helper that puts the host's files in order once the workload is gone. */
#pragma once

#include "enforcer/run/run.h"

/* Returns init's end of a channel to the settler, or -1 if the policy has no draft. */
int settler_prepare(const struct run *run);

/* It has the caller's rights over files, and does its work even if the supervisor is killed. */
void settler_start(struct run *run);
