/*
 * This module writes the guest's first root: the services' program, the kernel's modules, and what
 * the guest must know about the run. Init calls it with the workload's user and no capability.
 */
#pragma once

#include "enforcer/services/plan/plan.h"

/* Returns a file in memory, which the caller owns. */
int initramfs_make(const struct launch *launch, const struct plan *plan);
