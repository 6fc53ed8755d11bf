/*
 * This module writes a file as a person would in a rule: by name, from a parameter, or from `~`.
 * Init calls it with the workload's user and no capability.
 */
#pragma once

#include "enforcer/services/plan/view.h"

/* These return text for `free`, not yet quoted. `name` and `file` are names inside, free of
 * symlinks. */
char *format_path_for_rule(const struct view *view, const char *name);
/*
 * `called` is the name that the caller gave the program. For a file that the run made, the result
 * is its tree, and ends in a slash.
 */
char *format_command_for_rule(const struct view *view, const char *file, const char *called);

/* A whole rule, such as `read ~/data`, for `free`; or NULL if no rule can name the file. */
char *format_path_rule(const struct view *view, const char *verb, const char *name);
