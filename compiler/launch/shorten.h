#pragma once

#include "compiler/base/arena.h"
#include "enforcer/services/plan/view.h"

/* A host's path, from the deepest parameter or `~` that holds it. It is not checked or quoted. */
const char *path_shortened(struct arena *arena, const struct policy *policy,
                           const struct roots *roots, const char *path);
