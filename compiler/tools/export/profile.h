/* This function makes the seccomp profile, in the form that OCI runtimes and Docker share. */
#pragma once

#include <jansson.h>

#include "compiler/tools/export/export_job.h"

/* Also assesses the `syscall` rules. */
json_t *profile_make(struct export_job *job);
