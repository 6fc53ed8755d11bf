/* The three ways in which a connection reaches the gate: see gate_start.h. */
#pragma once

#include "enforcer/services/gate/gate.h"

void accept_steered(struct gate *gate, int socket);
void accept_redirected(struct gate *gate, int socket);
void accept_inbound(struct gate *gate, int socket);
