#pragma once

#include "enforcer/lib/base/launch.h"

/*
 * A user namespace, for use as a mount's ID mapping only, in which `owner` and `group` change
 * places with the workload's ids. The descriptor stays open, and is given again for the same pair.
 */
int idmap_for(const struct launch *launch, uid_t owner, gid_t group);
