/*
 * This header is the relay's interface: it opens connections, and drains them when the run ends.
 * The gate owns the client's socket from here on. It runs in the gate, which has no privilege.
 */
#pragma once

#include "enforcer/services/gate/gate.h"

/* From the workload to the site that it dialled. The site is copied. */
void connection_open_outbound(struct gate *gate, int client, const struct site *site);
/* From the host's loopback to the same port inside. */
void connection_open_inbound(struct gate *gate, int client, const struct site *site);

/* Passes on what the workload had already sent, while servers take it, and then stops the loop. */
void connections_drain(void);
/* Leaves that one more second. What is then undelivered is reported. */
void connections_hurry(void);
