/*
 * This module opens, lists and removes files that a workload has made, and may still be changing.
 * It follows no symlink and crosses no mount. The keeper calls it with the caller's rights over
 * files, and `ambit` with its user's.
 */
#pragma once

#include <sys/stat.h>

#include "enforcer/lib/base/options.h"

/* Opens `path` beneath `root`. Returns -1 with errno set. */
int kept_open(int root, const char *path, int flags);

/*
 * The same for reading a regular file or a directory, whichever `type` names. If the workload has
 * taken the owner's rights to it away, they are given back first.
 */
int kept_open_unlocked(int root, const char *path, mode_t type);

struct kept_node {
    char *path; /* from the tree's top, with a slash first; "" is the top itself */
    struct stat status;
};

/* On the heap, in the order of `strcmp`, so that a directory comes before what it holds. */
typedef LIST(struct kept_node) kept_nodes;

struct kept_tree {
    int root;
    const char *top;    /* beneath `root` */
    word_list excluded; /* spelt as the paths of nodes */
    bool is_file;       /* only a regular file counts, and only at the top */
    bool unlocks;       /* it may change the mode of a directory in order to list it */
};

/* Lists the files, directories and symlinks. `*error` gets the reason if any is left out, or 0. */
kept_nodes kept_list(const struct kept_tree *tree, int *error);
/* Returns NULL if there is none. */
const struct kept_node *kept_find(const kept_nodes *nodes, const char *path);
void kept_free(kept_nodes *nodes);

/* Removes all that a directory holds, however deep. Returns -1 with errno set. */
int kept_empty(int directory);
