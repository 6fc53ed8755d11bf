/* Who launched the run, who it runs as, and every change between the two. */
#pragma once

#include "enforcer/lib/base/launch.h"

#define CAPABILITY(number) ((uint64_t)1 << (number))

extern const struct user identity_nobody;

/* Fills in `privileged`, `caller`, `workload` and `home`. */
void identity_settle(struct launch *launch);

/*
 * Between these two calls a supervisor started through sudo has the invoking user's rights and no
 * capability. For any other launch they change nothing. They keep errno.
 */
void identity_lend(const struct launch *launch);
void identity_reclaim(const struct launch *launch);

/* Opens and makes files as `user` from here on. Unless that is root, no permission is overridden.
 */
void identity_use_files_as(const struct launch *launch, const struct user *user);

/* Takes on `user`'s ids for good. */
void identity_assume(const struct launch *launch, const struct user *user);

/* The same, keeping only the `kept` capabilities, with no way to gain more, and not dumpable. */
void identity_drop(const struct launch *launch, const struct user *user, uint64_t kept);

/* Drops to the caller, who keeps these capabilities only if it is root itself. */
void identity_drop_to_caller(const struct launch *launch, uint64_t roots_capabilities);

/* The user of the helpers that read the workload's bytes: the caller, but nobody in root's place.
 */
const struct user *identity_for_helpers(const struct launch *launch);
