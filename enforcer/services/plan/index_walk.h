/* This module reads a tree for its index, on several threads. Only directory_index.c calls it. */
#pragma once

#include <sys/stat.h>

#include "enforcer/services/plan/directory_index.h"

enum {
    MOST_INDEXED_NAMES = 32
};

/* Fills in all of `top` but its name. It needs the pool. */
void index_walk_fill(struct directory_index *index);

/* Marks each directory that may have changed since then as one that may hold any name. */
void index_walk_compare(struct directory_index *index);

bool index_is_unchanged(const struct indexed_directory *directory, const struct stat *status);

/* The order of a directory's children. */
int index_compare_names(const void *left, const void *right);
