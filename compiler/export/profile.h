/* The seccomp profile, in the form that OCI runtimes and Docker share. */
#pragma once

#include <jansson.h>

#include "compiler/export/export.h"

/* Also judges the `syscall` rules. */
json_t *profile_make(struct export_job *job);
