/*
 * This module binds the host's end of each `listen` port. The `prepare` service calls it with the
 * caller's rights.
 */
#pragma once

#include "enforcer/lib/host/ports.h"

/* Sends each listener to the supervisor, which holds it for the gate. */
void host_ports_open(const struct launch *launch, int channel);
