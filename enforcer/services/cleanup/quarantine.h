/*
 * After a run, this module renames what appeared where a `best-effort` protection could not reach.
 * The clean-up calls it with the caller's rights over files.
 */
#pragma once

#include "enforcer/services/plan/view.h"

/* Call before the workload starts. */
void quarantine_prepare(const struct view *view);

/* Takes the planner's notes on whose files are whose, and returns when the planner has gone. */
void quarantine_take_notes(const struct view *view, int channel);

/* Call only once the workload is gone. Returns false if something was left, and has said what. */
bool quarantine(const struct view *view);
