#pragma once

#include "enforcer/lib/bundle/bundle.h"

/* The Landlock rights that repeat a mount-plan entry of this kind. */
uint32_t landlock_rights(const struct policy *policy, uint32_t kind);
