/*
 * Gives a refused `connect` the answer that eBPF would. This is a courtesy, and can be raced: what
 * enforces is a network namespace with no way out, and the gate.
 */
#pragma once

#include <linux/seccomp.h>

#include "enforcer/base/event.h"
#include "enforcer/bundle/bundle.h"

bool dial_is_refused(const struct bundle *bundle, const struct seccomp_notif *call,
                     struct event *refusal);
