/*
 * This module starts gVisor inside the sandbox, and takes what comes out of it. Init and the
 * proxies call it, with the workload's user and no capability.
 */
#pragma once

#include "enforcer/services/init/init.h"

struct runsc {
    pid_t pid;
    int log; /* what it has printed */
};

/*
 * Also sets the sandbox's `entrance`. Call it before init has a Landlock layer, beneath which runsc
 * could mount nothing.
 */
struct runsc runsc_start(struct sandbox *sandbox);

/* Becomes `runsc exec`, which starts a session leader for the proxy `id` on this terminal. */
_Noreturn void runsc_become_session(int terminal, pid_t id);

/*
 * Passes the events that are waiting on to the monitor, and counts the refused starts among them.
 * Returns false once gVisor is gone.
 */
bool runsc_forward_events(const struct sandbox *sandbox, uint64_t *refusals);

/* Reports why runsc has ended with this wait status, which it never does in a healthy run. */
void runsc_explain_end(const struct runsc *runsc, const struct sandbox *sandbox, int status);
