/* This module takes a draft's git objects through a temporary repository, where git checks them. */
#pragma once

#include "compiler/tools/changes/git/repository.h"

/* Makes `repository->staging`. Returns false if git fails, with the reason in `git.error`. */
bool objects_stage(const struct changes *changes, struct repository *repository);

/* Copies stored content to a file of the staging repository, and returns that file's path. */
const char *objects_stage_file(const struct changes *changes, const struct repository *repository,
                               const char *name, const char *digest);

/* The type of an object in the staging repository, or NULL. */
const char *object_type(struct repository *repository, const char *object);

/* Makes `repository->pack` for the pending changes. Returns false as `objects_stage` does. */
bool objects_pack(const struct changes *changes, struct repository *repository);

/* Adds a pack to the git directory `directory`. Returns false if it fails git's checks. */
bool objects_take_pack(struct repository *repository, const char *directory, int pack,
                       bool strictly);

/* The draft's loose objects, and those that `FETCH_HEAD` and the like name, one a line. */
const char *objects_without_ref(const struct changes *changes, const struct repository *repository);
