/*
 * The sandbox's network namespace. It has a loopback and no other device, so the only way out is
 * the gate, whose sockets are made here and sent to the supervisor.
 *
 * Making one takes as long as all the mounts, so a second thread does it meanwhile.
 */
#pragma once

#include "enforcer/lib/base/launch.h"

void network_begin(const struct launch *launch, int control);

/* Waits for the namespace, and moves init into it. Init has one thread again afterwards. */
void network_enter(void);
