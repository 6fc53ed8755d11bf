/* Looks at this host as a launch would, and judges what is lost by looking only once. */
#pragma once

#include "compiler/export/host/mounts.h"

/* Fails where a launch would. With `image`, what an image supplies is left out. */
struct view host_survey(struct export_job *job, bool image);

/* Where the export's directory will be. Fails unless its parent exists and it does not. */
const char *host_output_path(const struct export_job *job);
