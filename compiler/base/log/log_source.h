/*
 * This module gets the bytes of audit logs to a reader. These return NULL, or a message that names
 * the file which failed. The path `-` is the standard input.
 */
#pragma once

#include "compiler/base/log/log_reader.h"
#include "compiler/base/text.h"

/*
 * Reads plain and compressed files, the oldest first. A compressed file that is damaged is a
 * problem for the reader, and no failure. With `rewinds`, all can be read once more.
 */
const char *log_read(struct arena *arena, text_list paths, bool rewinds, struct log_reader *reader);

/* Reads what is appended, until nobody reads `out`. When `path` is rotated, it starts over. */
const char *log_follow(struct arena *arena, const char *path, struct log_reader *reader, FILE *out);
