/*
 * This module runs the thread of init that forks the join children. Init starts the thread, which
 * has the workload's user and the workload's Landlock rules.
 *
 * Landlock makes a new domain each time that a ruleset is applied, and keeps the sockets and /proc
 * entries of one domain from another. So all commands descend from one task that applied it once.
 * As a thread of pid 1, that task cannot be killed or stopped from inside; and Landlock and seccomp
 * bind a thread alone, so the rest of init stays outside both.
 */
#pragma once

#include "enforcer/services/init/held/join_child.h"

/* Returns once the thread is confined: the seccomp listener, or -1. */
int spawner_open(const struct sandbox *sandbox, struct rlimit open_files);

/* Returns the join child's pid, or -1 with errno set. It is init's child. */
pid_t spawner_fork(struct exec_area *area, int slot_channel, int tracing);

/*
 * Under `kill-largest`, has the kernel kill any command of a sandbox that libambit holds before it
 * kills init, which may be the larger. Call it before init confines its files.
 */
void spawner_prefer_commands_as_victims(const struct sandbox *sandbox);
