/*
 * This module sets up how the gate speaks TLS: as the server to the workload, and as a client to
 * the real server. It runs in the gate, which has no privilege.
 */
#pragma once

#include "enforcer/services/gate/inspect/inspector.h"
#include "enforcer/services/gate/tls/library.h"

/*
 * The texts are in PEM. `trusted` is the host's bundle of authorities, and must last. Needs
 * `openssl_load`, and ends the process if it fails.
 */
void contexts_start(const char *certificate, const char *key, const char *trusted);

/*
 * Both return NULL if memory is short. The first refuses any name but the inspector's site, and
 * tells the inspector; the second accepts only a certificate for `name` that the host trusts.
 */
SSL *context_accept(struct inspector *inspector);
SSL *context_connect(const char *name);
