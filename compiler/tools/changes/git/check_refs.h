/* This module decides how each ref that a draft changed may move on the host. */
#pragma once

#include "compiler/tools/changes/git/repository.h"

/* Checks the changes of refs and of the stash, once the objects are staged. */
void refs_check(const struct changes *changes, struct repository *repository);

/* The value that a ref, whose name may be NULL, will have on the host after the apply; or NULL. */
const char *ref_final_value(const struct repository *repository, const char *name);

/* Fills in the commits of `change->after` that no ref of the host's leads to. */
void refs_list_new_commits(struct repository *repository, struct git_change *change);

/* Whether a ref will lead to this commit after the apply. */
bool refs_will_hold(struct repository *repository, const char *commit);
