#pragma once

#include "enforcer/base/launch.h"

/*
 * Sets up the network namespace that init has just entered. It has a loopback and no other device,
 * so the only way out is the gate, whose sockets are made here and sent to the supervisor.
 */
void network_set_up(const struct launch *launch, int control);
