/*
 * These functions build a command for a POSIX shell, in which every word stays one word and is safe
 * to show.
 */
#pragma once

#include "compiler/base/text.h"

void shell_add(struct buffer *line, const char *word);
/* Goes on in a new line, with this word. */
void shell_add_below(struct buffer *line, const char *word);
