/*
 * This module starts the three processes of `isolation vm`: QEMU, the file server and the
 * bridge. Init calls it before it confines itself, with the workload's user and no capability.
 * All three are its children, in the sandbox's namespaces and cgroups, and end with it.
 */
#pragma once

#include "enforcer/services/plan/plan.h"

struct machine {
    int commands; /* on which a relay reaches the bridge; -1 under any other isolation */
    pid_t qemu;
    pid_t bridge;
    pid_t file_server;
};

/* Returns once the guest is ready to start a command. `events` leads to the monitor. */
struct machine machine_start(const struct launch *launch, const struct plan *plan, int events);

/*
 * Takes the wait status of any child of init. If the run cannot go on, it tells the supervisor why
 * on `control`, and exits.
 */
void machine_reap(const struct machine *machine, int control, pid_t child, int status);
