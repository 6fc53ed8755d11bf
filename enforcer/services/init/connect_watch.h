/*
 * Where there is no eBPF, this module reports a refused `connect`, and with a gate gives it the
 * answer that eBPF would. With no gate, it also reports lookups, which no resolver is there to
 * hear. This only improves the messages, and can be raced: what enforces is a network namespace
 * with no way out, and the gate. Init calls it with the workload's user and no capability.
 */
#pragma once

#include <linux/seccomp.h>

#include "enforcer/services/init/init.h"

/* Who last pointed a socket at the resolver's port. */
struct resolver_client {
    pid_t pid;
    int socket;
};

bool connect_is_watched(const struct launch *launch);

/* For `connect` and `sendmmsg`. Returns the errno to answer with, or 0. */
int connect_answer(struct resolver_client *resolver_client, const struct sandbox *sandbox,
                   const struct seccomp_notif *call);
