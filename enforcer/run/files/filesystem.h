/* Makes new file systems, as mounts that are not attached anywhere yet. */
#pragma once

#include "enforcer/lib/base/launch.h"
#include "enforcer/lib/plan/steps.h"

/* `options` are names and values in turn, ending with NULL. Returns -1 with errno set. */
int filesystem_make(const char *type, const char *const *options, uint32_t attributes);

/* A tmpfs that belongs to the workload, with the step's size, mode and attributes. */
int filesystem_in_memory(const struct launch *launch, const struct step *step);
