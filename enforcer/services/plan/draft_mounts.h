#pragma once

#include "enforcer/services/plan/plan.h"

/*
 * An overlay leaves out what is mounted in its lower layer, and shows what those mounts cover.
 * Fails unless another rule takes the place of each mount beneath this draft.
 */
void refuse_mounts_beneath(const struct view *view, const struct step *draft);
