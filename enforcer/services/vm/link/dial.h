/* This module makes the TCP sockets that the link joins. The bridge and the guest's agent call it.
 */
#pragma once

#include "enforcer/lib/bundle/policy.h"

/* These return a socket that never blocks and holds no small write back, or -1. */

/* The connection may still be on its way. */
int dial(const struct address *address, uint16_t port);
int accept_connection(int listener);
