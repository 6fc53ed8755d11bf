/*
 * This module has nftables send the workload's connections to the gate, where eBPF cannot. It runs
 * rootless only, with the capabilities of the sandbox's own user namespace and none on the host.
 */
#pragma once

#include "enforcer/lib/base/launch.h"

/* Makes the gate's listeners, has connections sent to them, and hands them to the supervisor. */
void redirect_open(const struct launch *launch, int channel);
