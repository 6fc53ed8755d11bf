/*
 * Under `--trace`, this module reports the paths that a call names, with what the policy says to
 * them. It only watches: mounts and Landlock decide, so a workload that swaps a path misleads only
 * the record. Init calls it with the workload's user and no capability.
 */
#pragma once

#include <linux/seccomp.h>

#include "enforcer/lib/host/file_calls.h"
#include "enforcer/services/init/init.h"

bool access_is_reported(const struct path_argument *argument);
void access_report(const struct sandbox *sandbox, const struct seccomp_notif *call);
