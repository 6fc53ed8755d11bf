/*
 * This module starts a command inside gVisor. The inner init and the session leaders call it, with
 * capabilities that count only in gVisor's kernel.
 */
#pragma once

#include "enforcer/services/init/init.h"
#include "enforcer/services/plan/kernel_files.h"

/* Where a session leader reaches the inner init. The workload cannot enter that directory. */
#define SESSION_SOCKET KERNEL_DIRECTORY "/sessions"

/*
 * Reads the proxy's request from `connection`, sends its own pid on `to_init`, waits there until it
 * is traced, and executes the command. `terminal` may be -1.
 */
_Noreturn void inner_command_become(const struct sandbox *sandbox, int connection, int to_init,
                                    int terminal);

/* How many more threads `limit processes` allows, beside so many of Ambit's own. */
int64_t inner_room_for_threads(const struct launch *launch, uint64_t own_threads);

/* The main function of a session leader, whose standard streams are the terminal. */
int inner_session_lead(pid_t id);
