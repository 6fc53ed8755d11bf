/*
 * This module gets an audit log's bytes to a reader. These return NULL, or the reason for a
 * failure.
 */
#pragma once

#include "compiler/base/arena.h"
#include "compiler/tools/log/log_reader.h"

const char *log_read(int file, struct log_reader *reader);

/* Finds the id of the run that started last, and rewinds the file. */
const char *log_find_last(struct arena *arena, int file, const char **run);

/* Reads what is appended, until nobody reads `out`. When `path` is rotated, it starts over. */
const char *log_follow(const char *path, int file, struct log_reader *reader, FILE *out);
