/* This module reads a policy and everything that it uses into syntax trees. */
#pragma once

#include <sys/stat.h>

#include "grammar/tree.h"

enum {
    MAX_POLICY_SIZE = 4 << 20, /* of all files together */
    MAX_USE_DEPTH = 32,
    MAX_FILES = 1000,
    MAX_RULES = 50000, /* each item of a list counts */
};

/* One file. However often it is used, it is loaded once. */
struct unit {
    const struct tree *tree;
    struct stat status;       /* zero unless it came from the disk */
    size_t parent;            /* the index of the unit that first used it; the top one has none */
    const struct rule *use;   /* the rule there, or NULL, */
    const struct token *item; /* and the item of that rule */
};

/* The top policy comes first, and each unit after its parent. Empty if nothing can be resolved. */
struct units {
    TABLE(struct unit) list;
    bool incomplete; /* a file or a declaration is missing, and that has been reported */
};

/* With `text`, `path` only names the policy and tells where its `use` rules start from. */
struct units load_policy(const char *path, const char *text, size_t size,
                         struct diagnostics *diagnostics);

/* One file alone, without what it uses. Returns NULL if it cannot be read. */
const struct tree *load_tree(const char *path, struct diagnostics *diagnostics);
