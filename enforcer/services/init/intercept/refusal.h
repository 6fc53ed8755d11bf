/*
 * This module answers a stopped call as the bundle's seccomp programs would have, and reports a
 * refusal. Init calls it with the workload's user and no capability.
 */
#pragma once

#include <linux/seccomp.h>

#include "enforcer/services/init/init.h"

enum {
    REFUSAL_FATAL = -1 /* the call belongs to another ABI, and its process is to be killed */
};

/*
 * These return 0 if the program allows the call, and else its errno. The programs read only
 * registers, which the workload cannot change while it waits.
 */
int refusal_by_allowlist(const struct sandbox *sandbox, const struct seccomp_notif *call);
int refusal_by_setid_filter(const struct sandbox *sandbox, const struct seccomp_notif *call);
