/*
 * The container around a full sandbox shows the host's granted files under their own names, and
 * leaves the other path rules to the launch inside.
 */
#pragma once

#include "compiler/tools/export/export_job.h"
#include "enforcer/services/plan/view.h"

/* Reduces the view of a launch on this host to what that container must mount. */
struct view outer_view(struct export_job *job, const struct view *whole);
