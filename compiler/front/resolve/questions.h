/* This header declares what reviews need to know about the rules that say `ask`. */
#pragma once

#include "compiler/base/arena.h"
#include "enforcer/lib/bundle/rules.h"

/* Whether the rule of this origin is a `run`, `connect` or `request` rule that still asks. */
bool origin_asks(const struct policy *policy, origin_id origin);

/* These leave the rules with `ask` out of the policy and its mount plan. Its programs stay. */
void drop_asked_commands(struct arena *arena, struct bundle *bundle);
void drop_asked_connections(struct arena *arena, struct bundle *bundle);
