/*
 * This module adds records up into a summary of each run. docs/audit.md describes a summary's
 * members.
 */
#pragma once

#include "compiler/tools/log/log_reader.h"

/* `runs` is an object of summaries, by id. */
void tally_record(json_t *runs, json_t *record);
