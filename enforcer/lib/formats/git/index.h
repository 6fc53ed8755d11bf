/*
 * This module checks a git index that a workload could write. git refuses to add a path such as
 * `../x` or `.git/hooks/x` to its index, but trusts one that is already there, and `git restore`
 * writes it. The clean-up and the planner's library call it, with the caller's rights over files.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define GIT_INDEX_NAME "index"

enum {
    GIT_SHA1_SIZE = 20,
    GIT_SHA256_SIZE = 32
};

/* Whether git reads an index from a file of this name. */
bool git_index_is_named(const char *name);

/* The size of an object's name in a repository with this `config` text, which may be NULL. */
size_t git_hash_size(const char *config);

/*
 * True for bytes that are no index, and for an index whose paths all stay in the work tree. One
 * that git could read in another way than this check does, or a sparse one, is not harmless.
 */
bool git_index_is_harmless(const uint8_t *bytes, size_t size, size_t hash_size);

/* A path is empty where a split index takes it from its shared part. */
typedef void git_submodule_visitor(void *context, const char *path);

/*
 * The same check, which also reports each submodule that the index lists. In a sparse index it
 * still reports them all.
 */
bool git_index_visit(const uint8_t *bytes, size_t size, size_t hash_size,
                     git_submodule_visitor *visit, void *context);

/*
 * Only reports the submodules, up to the first entry that is malformed. It reads a part at a time,
 * since a large checkout's index has megabytes. The caller must look at `ferror`.
 */
void git_index_list_submodules(FILE *file, size_t hash_size, git_submodule_visitor *visit,
                               void *context);
