/*
 * A command with a terminal needs a session of its own, and a parent in that session: the kernel
 * does not let Ctrl-Z stop a process group that has none.
 */
#pragma once

/* Returns in the child. The parent tells the joiner of each stop, and exits with the status. */
void leader_fork(int terminal, int connection);
