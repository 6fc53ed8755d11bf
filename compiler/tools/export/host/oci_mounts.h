/* This function makes the root directory and the mounts of an OCI bundle. */
#pragma once

#include <jansson.h>

#include "compiler/tools/export/host/host_mounts.h"

#define OCI_ROOT "rootfs"
#define OCI_AMBIT_RUN "/.ambit/ambit-run"

/* Adds the root to the job's output, and returns the configuration's `mounts`. */
json_t *oci_mounts(struct export_job *job, const struct host_plan *plan, bool rootless);
