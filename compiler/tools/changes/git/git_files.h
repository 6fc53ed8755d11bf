/* This module tells what a file in a git directory is for, and guards the files that git obeys. */
#pragma once

#include "compiler/tools/changes/changes.h"

enum git_file {
    GIT_FILE_UNKNOWN, /* it may make git run a program, or write elsewhere */
    GIT_FILE_SETTINGS,
    GIT_FILE_OBJECTS,
    GIT_FILE_REFS, /* with HEAD and the reflogs */
    GIT_FILE_INDEX,
    GIT_FILE_SHALLOW,
    GIT_FILE_DISPOSABLE, /* a cache, a lock, a template or a last message */
    GIT_FILE_MERGE,      /* the state of a merge, which is only data */
    GIT_FILE_LFS
};

/* `name` is relative to the git directory. */
enum git_file git_file_kind(const char *name);

/* Why a change to a file of this name in a git directory is refused, whatever it holds; or NULL. */
const char *git_file_refusal(const struct item *item, const char *name);

/* Whether the host has a `.git` file in this directory. */
bool is_linked_worktree(const char *directory);

/*
 * Refuses the changes that would let the workload direct the host's git, among those that are to be
 * applied as files.
 */
void git_files_check(struct changes *changes);
