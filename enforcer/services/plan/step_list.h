/*
 * This module builds a list of steps, with the helpers that mounts need: mount points, masks that
 * hide a path, and pins that stop a rename. The planner calls it with the caller's right to read
 * files, and `ambit` with its user's.
 */
#pragma once

#include <dirent.h>
#include <linux/mount.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/lib/plan/steps.h"

enum {
    INERT = MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC,
    SEALED = INERT | MOUNT_ATTR_RDONLY,
};

/* A file's mask is not empty: some programs skip opening an empty file, and would not fail. */
#define MASK_CONTENT "The sandbox's policy hides this file.\n"

/* Paths must be given in the order of `grant_compare`. */
struct step_list {
    LIST(struct step) steps; /* on the heap */
    const char *made;        /* the last node made; so all its parents exist */
    bool root_is_hosts;
    const char *masks[DT_SOCK + 1]; /* by type, once made */
    const char *pins;               /* the stack of pinned directories in the making */
    const char *more_pins;          /* the tmpfs for all stacks but the first, once made */
    size_t pin_count;
    size_t staged;
};

void step_list_add(struct step_list *list, struct step step);

/* Makes a node, and its parents below `tree`, on one of the sandbox's own file systems. */
void step_list_make(struct step_list *list, const char *tree, struct step node);

/* Makes a node in the staging directory, which the workload never sees, and returns its path for a
 * STEP_REBIND. */
const char *step_list_stage(struct step_list *list, mode_t mode, const char *text);
/* The same for a node that needs more of a step, such as the size of binary content. */
const char *step_list_stage_node(struct step_list *list, struct step node);

/* Covers `path`, whose mode is `mode`, with a node of the same type that cannot be opened. */
void step_list_mask(struct step_list *list, origin_id origin, const char *path, mode_t mode);

/* Makes the masks that covers may need during the run, and fills in `masks` for every type. */
void step_list_stage_masks(struct step_list *list);

/* Stops a directory from being renamed or removed. */
void step_list_pin(struct step_list *list, origin_id origin, const char *directory);

/* Call after the last `step_list_pin`. */
void step_list_end_pins(struct step_list *list);
