/*
 * This module carries a draft's changes to an index over entry by entry, so that it does not matter
 * which side has refreshed the file. In a map of entries, a path's value has a line "MODE OBJECT
 * STAGE" for each of its stages.
 */
#pragma once

#include "compiler/base/text.h"
#include "compiler/tools/changes/git/repository.h"

/* Reads the entries of a commit, or none for NULL. Returns false if git fails. */
bool staged_read_commit(struct repository *repository, const char *commit, text_map *entries);

/* Checks the change to a checkout's index, once `follows` is known. Returns false if git fails. */
bool staged_check(const struct changes *changes, struct repository *repository,
                  struct checkout *checkout);

/* Adds a line for each blob that the entries name. */
void staged_add_blobs(const text_map *entries, struct buffer *lines);

/* Changes the host's index. Returns false if git fails. */
bool staged_apply(const struct changes *changes, struct repository *repository,
                  const struct checkout *checkout);
