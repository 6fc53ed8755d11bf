/*
 * This module enforces `limit bandwidth` with one token bucket for all connections, in both
 * directions together. It runs in the gate, which has no privilege.
 */
#pragma once

#include <sys/queue.h>

#include "enforcer/lib/bundle/rules.h"

struct bandwidth_turn {
    TAILQ_ENTRY(bandwidth_turn) link;
    bool waiting;
    void (*come)(struct bandwidth_turn *turn);
};

/* `limit` is NULL if the policy has none. */
void bandwidth_start(const struct limit *limit);

/* How many of `wanted` bytes may be sent now. If none, the turn is queued, and will come. */
size_t bandwidth_allow(struct bandwidth_turn *turn, size_t wanted);
void bandwidth_count(size_t sent);
/* Does nothing unless the turn is queued. */
void bandwidth_cancel(struct bandwidth_turn *turn);
