/*
 * This module checks a repository that appeared in a checkout during the run. The clean-up calls it
 * with the caller's rights over files.
 */
#pragma once

#include "enforcer/services/plan/view.h"

/* Notes the repositories that are there already. Call it before the workload starts. */
void repositories_prepare(const struct view *view);

/* It gets a file that must not stay as it is, and why. */
typedef void repository_fault_handler(void *context, const struct wildcard_match *file,
                                      const char *reason);

/* `entry` is a `.git`. `search` gives the handling of locked and unreadable directories. */
void repository_check(const struct view *view, const struct wildcard_match *entry,
                      const struct wildcard_search *search, repository_fault_handler *handle);
