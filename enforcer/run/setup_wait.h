/*
 * Keeps a set-up that stalls, as on a dead file system, from outlasting Ctrl-C, SIGTERM or
 * `limit time`. The set-up may take as long as that limit; the command's own time starts after it.
 */
#pragma once

#include "enforcer/run/run.h"

/*
 * Between these two calls the supervisor opens the user's files itself. A file system can hold it
 * in a sleep that only death ends, so signals must still be fatal, and nothing may need cleaning
 * up.
 */
void setup_begin(const struct launch *launch);
void setup_files_opened(void);

/* Afterwards it only waits for children. Returns once `descriptor` is readable, or ends the run. */
void setup_await(struct run *run, int descriptor, const char *awaited);
