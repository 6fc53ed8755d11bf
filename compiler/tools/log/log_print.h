/* This module prints records and summaries. Whatever a log holds, only printable text comes out. */
#pragma once

#include <stdio.h>

#include "compiler/tools/log/log_reader.h"

/* One line of ASCII. */
void print_json(const json_t *value, FILE *out);
void print_record(const json_t *record, FILE *out);
/* Each table shows its most frequent rows, or `all`. */
void print_summary(const json_t *summary, bool all, FILE *out);
