/*
 * Init is the first process of the sandbox. The core executes it with the workload's user once the
 * mounts are made. It starts the command, reaps, passes signals on, and watches what the workload
 * starts. It is outside the workload's seccomp filter and innermost Landlock layer, and not
 * dumpable, so the workload can neither trace it nor read its descriptors.
 */
#pragma once

#include "enforcer/services/init/intercept/method.h"
#include "enforcer/services/vm/host/machine.h"

struct sandbox {
    const struct launch *launch;
    const struct plan *plan;
    int control;            /* to the supervisor */
    int events;             /* to the monitor */
    int gate;               /* the gate's requests for sockets, or -1 */
    int ruleset;            /* Landlock */
    int listener;           /* the socket of `--hold`, or -1 */
    int watcher;            /* to the planner until the start, if it watches covers; else -1 */
    int entrance;           /* into gVisor, or -1: see gvisor/wire.h */
    struct machine machine; /* on the host of `isolation vm`; else its `commands` is -1 */
    struct interception interception; /* init fills this in */
};

/* Whether each command is only a relay here, for one that runs in a virtual machine. */
static inline bool has_machine(const struct sandbox *sandbox)
{
    return sandbox->machine.commands >= 0;
}

/* Serves as the init inside that machine, where the clocks are the host's to keep. */
_Noreturn void init_serve_in_guest(const struct launch *launch, const struct plan *plan,
                                   int channel);
