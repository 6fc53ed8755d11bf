/*
 * This module decides which changes to a repository's settings are only data. The git service and
 * the clean-up call it, with the caller's rights over files.
 */
#pragma once

#include "enforcer/services/git/checks/contents.h"

/* As `contents_check`, for a file of the class GIT_CONFIG. */
char *settings_check(const struct git_context *context, struct git_file *file);
