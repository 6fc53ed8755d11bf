/*
 * This module asks an HTTP proxy, on a socket that is connected to it, for a tunnel to a site. It
 * runs in the gate, which has no privilege.
 */
#pragma once

#include "enforcer/services/gate/decide/site.h"
#include "enforcer/services/gate/wire/proxy.h"

struct tunnel;

enum tunnel_outcome {
    TUNNEL_ANSWERED, /* with a status; 0 if the answer is not HTTP */
    TUNNEL_HUNG_UP,
    TUNNEL_SILENT,
};

/* `socket` is -1 unless the tunnel is open. The tunnel is already freed. */
typedef void tunnel_callback(void *owner, int socket, enum tunnel_outcome outcome, int status);

/* Takes the socket. `done` is called later, from the loop. */
struct tunnel *tunnel_begin(int socket, const struct proxy *proxy, const struct site *site,
                            tunnel_callback *done, void *owner);
void tunnel_cancel(struct tunnel *tunnel);
