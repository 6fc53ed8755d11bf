/* Says why a dial failed, and what to do about it. The caller frees each text. */
#pragma once

#include "enforcer/services/gate/dial/dial.h"
#include "enforcer/services/gate/dial/tunnel.h"

/* `proxy` is NULL unless it is the proxy that could not be found or reached. */

/* `error` is that of `getaddrinfo`. */
char *failure_of_lookup(const struct proxy *proxy, int error);
/* `error` is that of `connect`, or ETIMEDOUT. */
char *failure_of_connect(const struct proxy *proxy, const struct dial_order *order, int error);
char *failure_of_tunnel(const struct proxy *proxy, enum tunnel_outcome outcome, int status);
