/*
 * Init is the first process of the sandbox. The core executes it with the workload's user once the
 * mounts are made. It starts the command, reaps, passes signals on, and watches what the workload
 * starts. It is outside the workload's seccomp filter and innermost Landlock layer, and not
 * dumpable, so the workload can neither trace it nor read its descriptors.
 */
#pragma once

#include "enforcer/services/init/intercept/method.h"

struct sandbox {
    const struct launch *launch;
    const struct plan *plan;
    int control;  /* to the supervisor */
    int events;   /* to the monitor */
    int gate;     /* the gate's requests for sockets, or -1 */
    int ruleset;  /* Landlock */
    int listener; /* the socket of `--hold`, or -1 */
    int watcher;  /* to the planner until the start, if it watches covers; else -1 */
    int entrance; /* into gVisor, or -1: see gvisor/wire.h */
    struct interception interception; /* init fills this in */
};
