/*
 * This module shows what a run changed in a git repository. All text from the workload is escaped.
 */
#pragma once

#include "compiler/tools/changes/git/repository.h"
#include "compiler/tools/changes/list_changes.h"

/* Prints a line for each selected change, and one for each of its commits. */
void repository_list(const struct repository *repository, struct listing *listing);

/* Returns NULL if there is nothing to show. */
json_t *repository_json(const struct changes *changes, const struct repository *repository);
