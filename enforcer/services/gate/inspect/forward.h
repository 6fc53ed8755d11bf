/*
 * This module rewrites plain HTTP requests for a proxy that gives no tunnel to their port: each
 * gets an absolute target, and the proxy's login. It sees only bytes that the `http` inspector has
 * cleared. It runs in the gate, which has no privilege.
 */
#pragma once

#include "enforcer/services/gate/inspect/inspector.h"
#include "enforcer/services/gate/wire/buffer.h"
#include "enforcer/services/gate/wire/proxy.h"
#include "enforcer/services/gate/wire/request.h"

struct forwarder {
    const struct proxy *proxy;
    struct request_reader reader;
    size_t done; /* how many of the held bytes are rewritten; the owner lowers it as they leave */
};

/* The proxy must outlive it. The caller frees it. */
struct forwarder *forwarder_new(const struct proxy *proxy);

/* Rewrites the first `*cleared` bytes of `held`, and corrects that count; or sets a refusal. */
void forwarder_rewrite(struct forwarder *forwarder, struct inspector *inspector,
                       struct buffer *held, size_t *cleared);
