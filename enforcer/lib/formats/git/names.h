/*
 * This module says what the host's git makes of each name in a git directory, and so whether a
 * workload may write it. It compares text and makes no system call. The git service, the clean-up
 * and `ambit explain` call it.
 */
#pragma once

#include <stdbool.h>

enum git_class {
    GIT_UNKNOWN, /* not on the allowlist */
    GIT_HOOK,
    GIT_REDIRECTION, /* it leads git to another repository, or selects a program */
    GIT_DATA,        /* whatever it holds is harmless */
    GIT_LINK_PROBE,  /* data; and `git init` makes a symlink here, to learn whether it can */
    GIT_REPOSITORY, /* a directory that is, or leads to, a submodule's or a worktree's git directory
                     */

    /* The rest are harmless only with some contents, which the git service checks. */
    GIT_CONFIG,
    GIT_INDEX,
    GIT_HEAD,
    GIT_REF,
    GIT_REF_LIST,
    GIT_TODO,
    GIT_STRATEGY,
    GIT_SEQUENCER_OPTIONS,
    GIT_APPLY_OPTIONS,
    GIT_BISECT_START,
    GIT_BISECT_PATHS,
    GIT_RERERE_PATHS,
    GIT_COMMON_DIRECTORY, /* a worktree's `commondir` */
    GIT_WORK_TREE_LINK,   /* a worktree's `gitdir` */
    GIT_DIRECTORY_LINK,   /* a `.git` file */
};

#define GIT_LOCK_SUFFIX ".lock"
/* Files of this prefix are the git service's own, and are on no allowlist. */
#define GIT_TEMPORARY_PREFIX ".ambit-"

struct git_name {
    enum git_class class;
    const char *own;   /* the end of the path that lies in the innermost git directory */
    bool in_submodule; /* that is in a submodule's git directory, or in a worktree's of one */
    bool in_worktree;  /* that is a linked worktree's */
};

/* `path` is relative to a git directory, and in normal form. A lock has the class of its file. */
struct git_name git_name_of(const char *path, bool is_directory);
struct git_name git_name_in_submodule(const char *path, bool is_directory);

/* The same for a path in a work tree. All is data there, but for `.git` and what is beneath it. */
struct git_name git_name_in_work_tree(const char *path, bool is_directory);

/* Whether this name, in a submodule's git directory, could turn a folder of data into another. */
bool git_could_make_a_repository(const char *own);

static inline bool git_class_is_refused(enum git_class class)
{
    return class < GIT_DATA;
}

static inline bool git_class_is_checked(enum git_class class)
{
    return class >= GIT_CONFIG;
}

/* Why a name of a refused class may not be written. */
const char *git_class_reason(enum git_class class);
