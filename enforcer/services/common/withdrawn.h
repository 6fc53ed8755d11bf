/*
 * This module finds out whether a launch's bundle is revoked or has expired: in `prepare` before
 * anything of it is loaded, and in a held sandbox before each command. The lists are read with the
 * caller's rights. Through sudo, the invoking user can trace none of the processes involved.
 */
#pragma once

#include "enforcer/lib/base/launch.h"
#include "enforcer/lib/host/confinement.h"

/* Returns NULL, or why the bundle may not run now, for `free`. */
char *withdrawn_because(const struct launch *launch);

/* For the socket's owner. It prepares before it leaves the working directory. */
void withdrawn_prepare_to_answer(struct launch *launch, const struct file_rules *rules);
bool withdrawn_is_possible(const struct launch *launch);
/* Answers one join child. Returns false if none can ask any more. */
bool withdrawn_answer(const struct launch *launch, int checks);

/* For a join child. It returns only on the owner's word that the bundle may still run. */
void withdrawn_ask(int checks);
