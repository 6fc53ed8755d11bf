/*
 * This module finds the launch's command on the host. Init cannot see the host's files, and needs
 * this to say which rules are missing when the command is not found inside. The planner calls it
 * with the caller's right to read files, and `ambit` with its user's.
 */
#pragma once

#include "enforcer/services/plan/view.h"

/* The texts are in the pool. All are NULL if there is nothing to suggest. */
struct host_command {
    const char *file;      /* free of symlinks */
    const char *grant;     /* the path for a `run` rule; NULL if the command's bare name serves */
    const char *directory; /* where the launcher's PATH found it, if the policy's did not */
};

/* `start` is where the command starts, or NULL. The result's files have their names inside. */
struct host_command host_command_find(const struct view *view, const char *start, const char *name);

/* The directory of the launcher's PATH that holds a program of this name, or NULL. */
const char *host_command_directory(const struct roots *roots, const char *name);
