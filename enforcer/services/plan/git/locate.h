/*
 * This module reads the files by which git finds its directories, and trusts none of them. The
 * planner, the git service, the clean-up and `ambit` call it, with the caller's rights over files.
 * Every text that it returns is on the heap.
 */
#pragma once

#include <sys/types.h>

#include "enforcer/lib/formats/git/config.h"
#include "enforcer/lib/formats/git/index.h"
#include "enforcer/lib/formats/git/names.h"

enum {
    GIT_LARGEST_FILE = 1 << 30
};

/* A directory that held a repository at the launch, or that waits for a submodule's. */
struct git_work_tree {
    const char *path;
    const char *git_directory; /* NULL for a submodule that is not checked out */
    dev_t device;              /* these two identify its `.git`; without one, the directory */
    ino_t inode;
};

/* Whether the file that identifies this work tree now lies at `path`. */
bool git_work_tree_stands_at(const struct git_work_tree *tree, const char *path);

/*
 * As `git_name_of`, for an absolute `path` whose first `root` bytes name a served git directory. It
 * also knows a submodule that the host has named like one of git's own folders, as `vendor/lfs` is.
 */
struct git_name git_name_on_host(const char *path, size_t root, bool is_directory);

/* Reads a regular file, and adds a NUL. Returns NULL if there is none. `size` may be NULL. */
char *git_read(const char *directory, const char *name, size_t *size);

/* Reports each submodule that the git directory's index lists. */
void git_list_submodules(const char *git_directory, git_submodule_visitor *visit, void *context);
/* As many of a file's settings as git could read. */
git_settings git_settings_in(const char *directory, const char *name);
size_t git_hash_size_in(const char *git_directory);

/*
 * Joins `written` to the real path `base`, which may be NULL. Returns NULL unless the result is
 * certain from the text alone: `..` may only start a path, since any directory may become a link.
 */
char *git_path_from(const char *base, const char *written);

/* Each returns NULL if the file names nothing by such a path. */
char *git_directory_named(const char *work_tree, const char *dot_git_text);
char *git_worktree_named(const char *git_directory, const char *gitdir_text);
char *git_configured_work_tree(const char *git_directory);

/* The directory of the repository's shared files. It is another only for a linked worktree. */
char *git_common_directory(const char *git_directory);

/*
 * The real git directory that the `.git` file in `work_tree` names, if that directory names the
 * work tree in turn; else NULL. A workload may have written the first file, but not the second.
 */
char *git_confirmed_directory(const char *work_tree);
