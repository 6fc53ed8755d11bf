/*
 * After a run, this module renames what appeared where a `best-effort` protection could not reach.
 * The clean-up calls it with the caller's rights over files.
 */
#pragma once

#include "enforcer/services/plan/view.h"

/* Call only once the workload is gone. Returns false if something was left, and has said what. */
bool quarantine(const struct view *view);
