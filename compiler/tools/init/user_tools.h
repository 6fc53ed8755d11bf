/* These functions find the programs on the user's PATH, and put questions to them. */
#pragma once

#include <jansson.h>

#include "compiler/tools/init/outline.h"

/* The directories of PATH that are absolute and exist, each once and free of symlinks. */
text_list user_search_path(struct arena *arena);

/* The first of those that holds a program of this name, or NULL. */
const char *user_directory_of(struct arena *arena, const char *name);

/*
 * Runs the command, with one more `NAME=VALUE` unless that is NULL, and returns the JSON that it
 * prints. Returns NULL if it is missing, fails or takes too long. The caller owns the result.
 *
 * The project may be hostile. So the command starts in `/`, where it finds only the user's own
 * settings, and no program in the workspace is on its PATH.
 */
json_t *user_tool_ask(const struct outline *outline, const char *variable,
                      const char *const *command);
