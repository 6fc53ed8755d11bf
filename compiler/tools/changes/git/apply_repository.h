/* These functions check and apply all that a run changed in git repositories. */
#pragma once

#include "compiler/tools/changes/changes.h"

/*
 * Compares each repository with the host's, which it does not change. It may leave out items, so it
 * comes before their check. Returns the number of refusals.
 */
size_t repositories_check(struct changes *changes);

/* Brings objects, indexes and refs to the host, once the files are there. */
void repositories_apply(const struct changes *changes);
