/*
 * The back ends turn a resolved policy into what the kernel takes. Each reads `bundle->policy` and
 * `bundle->arch`, and fills its own sections from the arena. It returns NULL, or a fault.
 */
#pragma once

#include "compiler/base/arena.h"
#include "enforcer/lib/bundle/rules.h"

struct backend_fault {
    origin_id origin; /* the rule to point at */
    const char *message;
};

const struct backend_fault *backend_seccomp(struct arena *arena, struct bundle *bundle);
const struct backend_fault *backend_egress(struct arena *arena, struct bundle *bundle);
const struct backend_fault *backend_mounts(struct arena *arena, struct bundle *bundle);
const struct backend_fault *backend_limits(struct arena *arena, struct bundle *bundle);

/* A policy with no network rule needs no eBPF. This gives it a filter that allows only loopback. */
void egress_without_rules(struct arena *arena, struct bundle *bundle);
