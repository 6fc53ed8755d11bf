/*
 * A proxy takes a command's place outside gVisor. It has the command started inside, passes signals
 * on, and exits with its status, so that init and a joiner can treat it as the command. It is a
 * child of init, with the workload's user and Landlock rules.
 *
 * A signal that is sent to it with `sigqueue` is for the command, and any other for its group.
 */
#pragma once

#include "enforcer/services/init/call_mark.h"
#include "enforcer/services/init/init.h"

/*
 * The command gets this process's streams, directory, umask and ignored signals, and `blocked` as
 * its signal mask. `joiner` is the connection on which a stop is reported, or -1 in a plain run.
 */
_Noreturn void proxy_run(const struct sandbox *sandbox, char *const *command,
                         const char *const *environment, const sigset_t *blocked, int joiner,
                         call_mark mark);
