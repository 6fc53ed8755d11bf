/*
 * A pod's files come from three places. The image has the system's; scratch space is an emptyDir;
 * and since a restricted pod has no host paths, any other tree is a PersistentVolumeClaim, or a
 * part of one.
 */
#pragma once

#include <jansson.h>

#include "compiler/tools/export/export_job.h"

/* Adds to the pod's `volumes` and the container's `volumeMounts`, and assesses the path rules. */
void pod_add_volumes(struct export_job *job, json_t *volumes, json_t *mounts);
