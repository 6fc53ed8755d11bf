/* Finds and ends processes by descent, for runs that have no pid namespace to do it. */
#pragma once

#include <sys/types.h>

#include "enforcer/lib/base/system.h"

typedef LIST(pid_t) pid_list;

/* Adds the children of one thread. Returns false if they cannot be listed. */
bool list_children(pid_t process, pid_t thread, pid_list *children);

/* Kills a child and all that still descends from it. The caller reaps the child. */
void end_tree(pid_t process);

/* For a subreaper: kills and reaps all its descendants, but for children in `spared_session`. */
void end_descendants(pid_t spared_session);
