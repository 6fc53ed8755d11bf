#pragma once

#include "enforcer/lib/base/launch.h"

/*
 * Asks systemd to move this process from `own`, a version 2 cgroup that it cannot divide, into a
 * delegated scope of its own. Returns false if systemd is absent or declines. Fails the run if the
 * move would have left a limit of the launcher's behind.
 */
bool systemd_delegate(const struct launch *launch, const char *own);
