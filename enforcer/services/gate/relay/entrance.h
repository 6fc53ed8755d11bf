/* The three ways in which a connection reaches the gate: see gate_start.h. */
#pragma once

#include "enforcer/services/gate/gate.h"

void entrance_serve_steered(struct gate *gate, int socket);
void entrance_serve_redirected(struct gate *gate, int socket);
void entrance_serve_inbound(struct gate *gate, int socket);
