/*
 * This module generates the files under /sys from which runtimes learn how much memory and how many
 * cores they may use. They are read-only, and tell of this run alone. The planner calls it with the
 * caller's right to read files, and `ambit` with its user's.
 */
#pragma once

#include "enforcer/services/plan/cores.h"
#include "enforcer/services/plan/step_list.h"
#include "enforcer/services/plan/view.h"

/*
 * Adds the files to a view that is otherwise complete. `cores` may be NULL. /sys/fs/cgroup becomes
 * one generated grant that is a directory.
 */
void limit_files_add(struct view *view, const struct cores *cores);

/* Adds the steps that fill that directory, on which a tmpfs has just been mounted. */
void limit_files_add_steps(const struct view *view, struct step_list *list);
