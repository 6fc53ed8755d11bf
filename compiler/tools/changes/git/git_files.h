/* This module tells how a file in a git directory is applied, and finds those that git obeys. */
#pragma once

#include "compiler/tools/changes/changes.h"

enum git_file {
    GIT_FILE_PLAIN,       /* like a file of the work tree */
    GIT_FILE_INTERPRETED, /* the host's git brings over what it means, if anything */
    GIT_FILE_STATE,       /* it fits only the draft's own objects, refs and index */
    GIT_FILE_SHALLOW,
    GIT_FILE_MERGE, /* the state of a merge */
    GIT_FILE_FETCHED
};

/* `name` is relative to the git directory. */
enum git_file git_file_kind(const char *name);

/* Whether the host has a `.git` file in this directory. */
bool is_linked_worktree(const char *directory);

/* Finds the changes that can direct the host's git, among those to be applied as files. */
void git_files_check(struct changes *changes);
