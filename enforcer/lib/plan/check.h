/* Checks a plan before the core acts on it. Nothing that the planner says is taken on trust. */
#pragma once

#include "enforcer/lib/base/launch.h"
#include "enforcer/lib/plan/steps.h"

/* A path of the host that a rule or a parameter opens to more than reading. */
struct tree {
    char *written; /* as the rule has it, with its parameter or `~` filled in */
    char *path;    /* free of symlinks; empty if a symlink has disqualified it */
    uint32_t kind; /* that of the rule; PATH_READ for a parameter, PATH_KEEP for the state folder */
    uint64_t size; /* of a draft */
};

typedef LIST(struct tree) tree_list;

/* Finds them from the bundle and the command line alone, with this process's rights over files. */
tree_list trees_resolve(const struct launch *launch);

/* Whether a mapped step's path, or a directory above it within a tree, really has its owner. */
bool trees_confirm_owner(const tree_list *trees, const struct step *step);

/*
 * Checks a block as steps.h describes it, which must be aligned to 8, and turns its offsets into
 * pointers. Returns NULL, or what is wrong. It looks at no file.
 */
const char *plan_check(const struct launch *launch, const tree_list *trees, char *block,
                       size_t size, step_table *steps);
