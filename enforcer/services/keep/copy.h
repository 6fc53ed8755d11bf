/*
 * This module copies a kept file, or a kept directory with a `size`, between the state folder and
 * the sandbox's tmpfs. Both sides are hostile. Only what has changed on one side is carried to the
 * other, so concurrent runs undo none of each other's work on other files. The keeper calls it with
 * the caller's rights over files.
 */
#pragma once

#include "enforcer/lib/formats/state/tree.h"
#include "enforcer/services/plan/plan.h"

struct copy_side {
    struct kept_tree tree;
    kept_nodes known; /* as of the last time that the two sides were brought together */
};

struct copy {
    const struct launch *launch;
    const struct kept_item *item;
    struct copy_side inside;
    struct copy_side stored;
    int lock;            /* held while the state folder is read or changed */
    unsigned complaints; /* so far */
    bool is_loaded;
    bool has_lost; /* the last save left something out */
};

/* `entry` is the run's in the state folder, and `tmpfs` is the root of the item's mount. */
struct copy copy_open(const struct plan *plan, const struct kept_item *item, int entry, int tmpfs);

/* Before the workload starts. It fails if what is kept does not fit. */
void copy_load(struct copy *copy);

/* While it runs, for a file: saves the workload's change, or else brings another run's in. */
void copy_refresh(struct copy *copy);

/* When it is gone. Returns false if something was not kept, and has said so. */
bool copy_save(struct copy *copy);
