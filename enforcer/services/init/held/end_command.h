/*
 * This module kills one joined command with all that it has started, and no other. Init calls it
 * with the workload's user and no capability.
 */
#pragma once

#include <sys/types.h>

/*
 * Kills the join child and its descendants, and the process group of `command` unless that is 0. Of
 * a call through libambit it also kills the daemons that have left both. The caller reaps them.
 */
void end_command(pid_t child, pid_t command);
