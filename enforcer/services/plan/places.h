/*
 * A view names each file as the host has it, an image's files by their path in the store. That is
 * what the watcher, the clean-up and the review tools need. This module gives the same view under
 * the names that the workload sees, from which the mounts are laid out. The planner calls it with
 * the caller's right to read files, and `ambit` with its user's.
 */
#pragma once

#include "enforcer/services/plan/view.h"

/*
 * Fails, naming the rule, if a file would appear twice, or would cover a file of another rule. So
 * each path has the verdict at its place that it has on the host. The view's `roots` still hold
 * the host's paths. It needs an open pool, and returns the view itself if nothing moves.
 */
struct view places_view(const struct view *view);

/* In such a view: the host's path of what lies at a place. It is in the pool. */
const char *places_source(const struct view *inside, const char *place);

/* In such a view: the place of a host's directory, on the heap; or NULL if it is not shown. */
char *places_find_directory(const struct view *inside, const char *directory);
