/*
 * This module checks the files that a workload leaves in a git directory. The clean-up calls it
 * with the caller's rights over files.
 */
#pragma once

#include "enforcer/lib/match/path.h"

/*
 * Whether the regular file `name` in `directory`, which the host's git will find at `path`, is an
 * index that may list a path outside its work tree. One that cannot be read counts as such.
 */
bool git_index_leads_away(const struct grants *grants, int directory, const char *name,
                          const char *path);
