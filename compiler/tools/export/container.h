/*
 * These functions give every target the paths and variables inside its container, and assess the
 * rules that all targets treat alike.
 */
#pragma once

#include "compiler/tools/export/export_job.h"

/* Where a container has the bundle for its `ambit-run`. */
#define CONTAINER_POLICY_DIRECTORY "/.ambit"

/* A policy's path with its root filled in. Wildcards stay, and so does a command's bare name. */
const char *container_source(const struct export_job *job, const char *path);
/*
 * The same, under the name that it has inside, where `at` may have moved it. A full sandbox makes
 * the moves itself, so its container has none.
 */
const char *container_path(const struct export_job *job, const char *path);

/* Where `workdir` has the command start, or NULL. */
const char *container_workdir(const struct export_job *job);

/* Whether an image, rather than a volume, supplies what this rule grants. */
bool container_image_supplies(const struct policy *policy, text_id path, uint32_t kind);

struct container_variable {
    const char *name;
    const char *value; /* NULL for one that is passed in */
};
typedef TABLE(struct container_variable) container_variables;

/* Each name comes once. Also assesses `param`, `path`, `env` and `setenv`. */
container_variables container_environment(struct export_job *job);

/* The container's command, behind `ambit-run` if the export has that. */
text_list container_command(const struct export_job *job);

/* Whether the container has an `ambit-run` that applies this limit exactly, without a cgroup. */
bool container_sandbox_holds_limit(const struct export_job *job, uint32_t kind);

/* The limit, now assessed as kept; or NULL if the policy has none, or `ambit-run` will apply it. */
const struct limit *container_take_limit(struct export_job *job, enum limit_kind kind);

/* For a target that runs an image, all of which is in reach. */
void container_assess_image(struct export_job *job);
/* For a container with no way in or out. */
void container_assess_offline(struct export_job *job, const char *why);
/*
 * Guards, secrets, settings, `image`, `at`, `workdir`, and the limits that are left. Call it last.
 */
void container_assess_rest(struct export_job *job);
