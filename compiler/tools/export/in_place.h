/*
 * An export can put `ambit-run` inside the container. The policy is restated with `isolation
 * in-place`: the container has the mounts, cgroups and network, and Landlock and seccomp add what
 * it lacks.
 */
#pragma once

#include "compiler/tools/export/export_job.h"

#define IN_PLACE_POLICY "in-place.ambit"
#define IN_PLACE_BUNDLE "in-place.ambc"

struct in_place {
    const char *text;
    const uint8_t *bundle;
    size_t size;
};

/* Whether `ambit-run` applies this limit exactly without a cgroup. */
bool in_place_holds_limit(uint32_t kind);

/* Also assesses what it adds and takes away. Call it once the target has taken its limits. */
struct in_place in_place_make(struct export_job *job);

/* The same, as two files in `directory`, which it adds to the output. */
void in_place_add_files(struct export_job *job, const char *directory);

/* The container's command; behind `program`, which is `ambit-run`, unless that is NULL. */
text_list in_place_command(const struct export_job *job, const char *program);
