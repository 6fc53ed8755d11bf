/* This module converts audit records to events of the Open Cybersecurity Schema Framework. */
#pragma once

#include "compiler/base/log/log_reader.h"

/*
 * Only `start` names a run's host and user, which each event needs. `runs` is an object that keeps
 * them. Pass every record to this function, after converting it.
 */
void ocsf_remember(json_t *runs, const struct value *record);

/* The caller owns the result. */
json_t *ocsf_event(const json_t *runs, const struct entry *entry);
