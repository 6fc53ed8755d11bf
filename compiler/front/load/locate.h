/* These functions find the source that the word after `use` means. No file is opened. */
#pragma once

#include "compiler/base/diagnostics.h"

/*
 * Fills in a module whole, and of a file only its name and path. `from` is the name of the file
 * that has the rule, and `top` the top policy's directory. Returns NULL, or what is wrong.
 */
const struct problem *locate_source(struct arena *arena, const char *top, const char *from,
                                    const char *written, struct source *source);

/* For a file that cannot be read: the module that may have been meant, or else a general hint. */
const char *locate_hint(struct arena *arena, const char *written);

/* Of a path, up to and with its last slash. */
size_t directory_length(const char *path);
