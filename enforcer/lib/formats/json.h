/*
 * This module writes JSON for text that may come from the workload. Init, the monitor, the clean-up
 * and `ambit` call it; the core never does.
 */
#pragma once

#include <jansson.h>

#include "enforcer/lib/bundle/rules.h"

/* A string made printable, with each backslash doubled so that `\xNN` can only be an escape. */
json_t *json_text(const char *text);

/* `{"text", "file", "line"}` and any `"reason"`; null for the baseline. */
json_t *json_rule(const struct policy *policy, origin_id origin);

/* Writes one line in one call, and releases `value`. Returns -1 with errno set. */
int json_write_line(int descriptor, json_t *value);

/* The same into a file in memory, to be read from its start. The caller owns it; or it is -1. */
int json_as_file(json_t *value);
