/* The user who would start `ambit-run` from here, as the enforcer would see them. */
#pragma once

#include "compiler/base/arena.h"

enum launch_mode {
    MODE_ROOTLESS = 1 << 0,
    MODE_ROOT = 1 << 1,
    MODE_SUDO = 1 << 2,
};

enum launch_mode launch_mode(void);

/* Through sudo it is the invoking user's, whatever HOME says. Fails if there is none. */
const char *launcher_home(struct arena *arena);
