/*
 * This module serves the three kinds of listener by which a connection reaches the gate: see
 * gate_start.h. It runs in the gate, which has no privilege.
 */
#pragma once

#include "enforcer/services/gate/gate.h"

void accept_steered(struct gate *gate, int socket);
void accept_redirected(struct gate *gate, int socket);
void accept_inbound(struct gate *gate, int socket);
