/*
 * These functions say where the home directory and the parameters lie in a pod. This host is never
 * looked at.
 */
#pragma once

#include "compiler/tools/export/export_job.h"

/* Sets the job's user and roots. Fails on a parameter that is unknown, missing or out of bounds. */
void pod_set_roots(struct export_job *job);

/* A path from the command line, in normal form and with its root filled in. */
const char *pod_path_argument(const struct export_job *job, const char *option, const char *text,
                              bool may_have_param);

/* The first parameter that defaults to the working directory; else the root. */
const char *pod_directory(const struct export_job *job);
