/*
 * This module accepts connections on the listening sockets that the gate was given. It runs in the
 * gate, which has no privilege.
 */
#pragma once

#include "enforcer/services/gate/gate.h"

/* `accepted` gets each new non-blocking socket, and owns it. */
void listener_start(struct gate *gate, int socket, void (*accepted)(struct gate *gate, int client));

/* Accepts those who are still waiting, since they may have sent something, and then no more. */
void listeners_close(void);

/* Closes with a reset, so that the peer cannot take a refusal for a clean end. */
void socket_reset(int socket);
