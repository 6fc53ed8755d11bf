/*
 * This module tells the caller that a draft's changes were not kept. The clean-up calls it with the
 * caller's rights over files.
 */
#pragma once

/* Says so if the upper layer of the draft at `path` holds a change. */
void dropped_report(const char *path, int upper);
