/*
 * This module runs a job with all of the caller's rights, and records what its whole process tree
 * does.
 */
#pragma once

#include "compiler/tools/learn/job_record.h"

/* When the job's first process ends, the others are killed, as in a sandbox. */
struct record watch_job(struct arena *arena, char *const *command);
