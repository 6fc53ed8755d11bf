/*
 * This module starts the command of a plain run. Init calls it with the workload's user and no
 * capability.
 */
#pragma once

#include "enforcer/services/init/init.h"
#include "enforcer/services/init/streams.h"

/*
 * Waits for the supervisor's MESSAGE_GO, and starts the command, confined, as a process group of
 * its own in front on their terminal. If init cannot trace it, this changes the sandbox's
 * interception. `listener` gets the seccomp listener, or -1.
 */
pid_t workload_start(struct sandbox *sandbox, char *const *command, const struct streams *streams,
                     int *listener);

/* The steps that a joined command shares with it. */
void workload_lead_group(int terminal);
/* Enters `directory`, which may be NULL; else the home directory. Returns where it went. */
const char *workload_enter(const struct sandbox *sandbox, const char *directory);

/* The exit status, as a shell gives it. */
int workload_status(int wait_status);

/* Returns when the supervisor has every layer in force, and the planner has seen every cover. */
void workload_await_start(const struct sandbox *sandbox);
