/* Writes the limits to the run's cgroups, and reads back what was used. */
#pragma once

#include "enforcer/run/cgroup/cgroup.h"

enum controller controller_of(const struct limit *limit);

void limits_write(struct cgroups *cgroups, const struct launch *launch);

/* Fails if the time cannot be read, since the limit would then not hold. */
int64_t limits_cpu_time_ms(const struct cgroups *cgroups);
bool limits_ran_out_of_memory(const struct cgroups *cgroups);
uint64_t limits_refused_forks(const struct cgroups *cgroups);

/* Overwrites those parts of `usage` that the run's cgroups have counted. */
void limits_usage(const struct cgroups *cgroups, struct usage *usage);
