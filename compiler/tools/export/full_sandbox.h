/*
 * Under `--full-sandbox`, the container's `ambit-run` makes namespaces of its own and enforces the
 * policy as a rootless launch does, gate included. The container only supplies the image, the
 * granted trees under their own names, a network, and the limits that need a cgroup.
 */
#pragma once

#include "compiler/tools/export/export_job.h"

#define FULL_SANDBOX_BUNDLE "policy.ambc"
/* A volume for the state folder, which a policy with `keep` needs. */
#define FULL_SANDBOX_STATE "/.ambit-state"

/* Fails on a policy that cannot be launched so. */
void full_sandbox_check(const struct export_job *job);

bool full_sandbox_keeps_files(const struct export_job *job);

/*
 * Compiles the policy less what the container does in its place, and assesses every rule. Call it
 * once the target has taken its limits and assessed its mounts.
 */
const struct compilation *full_sandbox_make(struct export_job *job);

/* For a container whose loopback is its own. `how` says what else leads to a `listen` port. */
void full_sandbox_assess_loopback(struct export_job *job, const char *how);

/* The container's command: `ambit-run`, its options, the bundle and the workload's command. */
text_list full_sandbox_command(const struct export_job *job);
