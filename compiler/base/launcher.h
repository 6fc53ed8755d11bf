/*
 * The launcher is the user who would start `ambit-run` from here. The review and the tools use
 * these functions to see that user, and their paths, as the enforcer would.
 */
#pragma once

#include "compiler/base/arena.h"
#include "enforcer/services/plan/view.h"

enum launch_mode {
    MODE_ROOTLESS = 1 << 0,
    MODE_ROOT = 1 << 1,
    MODE_SUDO = 1 << 2,
};

enum launch_mode launch_mode(void);

/* Through sudo it is the invoking user's, whatever HOME says. Fails if there is none. */
const char *launcher_home(struct arena *arena);

/* A host's path, from the deepest parameter or `~` that holds it. It is not checked or quoted. */
const char *path_shortened(struct arena *arena, const struct policy *policy,
                           const struct roots *roots, const char *path);
