/* Gets secrets from the launcher to the gate without this process, or so init, keeping a copy. */
#pragma once

#include "enforcer/lib/base/launch.h"

/* Sets `gate_settings`. Call it while the caller's descriptors are open: one may be a secret's. */
void secrets_take(struct launch *launch);
