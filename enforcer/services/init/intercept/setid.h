/*
 * This module answers the calls that ask for a setuid or setgid mode. Where a writable mount is
 * ID-mapped, a setuid or setgid file of the workload's would belong to another user on the host.
 * The filter sees only the mode, so it stops every call with such a mode. Init then changes the
 * mode itself where that is harmless: on a directory, whose setgid bit `chmod 755` and `cp -a` pass
 * along, and in a scratch tree, which the host never sees. Init calls it with the workload's user
 * and no capability.
 */
#pragma once

#include <linux/seccomp.h>

#include "enforcer/services/init/init.h"

/* Returns the call's errno, which is 0 if the mode was changed. Reports what it refuses. */
int setid_answer(const struct sandbox *sandbox, const struct seccomp_notif *call);
