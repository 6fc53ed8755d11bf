/*
 * This module lets init tell which of libambit's calls a process descends from, even after it has
 * left that call's tree and session, as a daemon does.
 *
 * The mark is the soft value of a resource limit that the kernel does not enforce, and that every
 * child inherits. A process can change it, so it is no boundary: a command that wants to leave a
 * process behind can also just exit.
 */
#pragma once

#include "enforcer/lib/base/launch.h"

/* 0 stands for no mark. */
typedef uint64_t call_mark;

/* Each of a sandbox's calls has a number of its own. */
call_mark call_mark_for(uint64_t number);

/* Marks the calling process, unless the launcher has left no room beneath the hard limit. */
void call_mark_take(call_mark mark, bool in_gvisor);

/* A mark that init itself has inherited, from a sandbox around this one, counts as none. */
call_mark call_mark_of(pid_t process, bool in_gvisor);
