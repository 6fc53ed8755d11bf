/* This module prints records and summaries. Whatever a log holds, only printable text comes out. */
#pragma once

#include <stdio.h>

#include "compiler/tools/log/tally.h"

/* Each prints one line of ASCII. The first takes the value over; the second takes valid JSON. */
void print_json(json_t *value, FILE *out);
void print_json_text(const char *text, size_t size, FILE *out);

/* Each table shows its most frequent rows, or `all`. The arena is for scratch space. */
void print_summary(struct arena *arena, const struct summary *summary, bool all, FILE *out);
void print_summary_json(const struct summary *summary, FILE *out);
