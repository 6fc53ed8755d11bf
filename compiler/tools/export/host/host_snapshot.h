/*
 * An export looks at this host as a launch would, but only once. These functions take that
 * snapshot, and assess what is lost by it.
 */
#pragma once

#include "compiler/tools/export/host/host_mounts.h"

/*
 * Gives the view under the names that the workload sees, and fails where a launch would. With
 * `image`, what the target's image supplies is left out.
 */
struct view host_snapshot(struct export_job *job, bool image);

/* Where the export's directory will be. Fails unless its parent exists and it does not. */
const char *host_output_path(const struct export_job *job);
