/*
 * This module resolves the roots that a policy's paths start from: the home directory and the
 * parameters. The planner calls it with the caller's right to read files, and `ambit` with its
 * user's.
 */
#pragma once

#include <time.h>

#include "enforcer/lib/base/launch.h"
#include "enforcer/services/plan/walk.h"

struct roots {
    const struct launch *launch;
    struct resolved_path home;
    const struct resolved_path *params; /* one for each of the policy's parameters, in its order */
    const char *cwd;                    /* NULL if the caller's has been removed */
    struct timespec resolved_at;
};

/* Resolves each parameter once, and fails on one that is unknown, missing or out of bounds. */
struct roots roots_resolve(const struct launch *launch);

/* The root of a policy's path. `rest` is left pointing at what follows it, with no slash first. */
struct resolved_path roots_start(const struct roots *roots, const char *path, const char **rest);

/* Resolves a policy's path that has no wildcard; or a path from the command line. */
struct resolved_path roots_walk(const struct roots *roots, const char *path);
struct resolved_path roots_walk_argument(const struct roots *roots, const char *path);

/* Fills in `${param}`, `${~}` and `$$`. The result lives in the pool. */
const char *roots_expand(const struct roots *roots, const char *template);
/* The same for a generated file, which knows `${user}`, `${uid}`, `${gid}` and `${~}`. */
const char *roots_expand_file(const struct roots *roots, const char *template);

/* How a bundle spells `default env:NAME`. An older enforcer refuses it as an unknown parameter. */
#define FROM_VARIABLE "$env:"

/* The launcher's variable that holds the parameter's default, or NULL. */
const char *param_variable(const struct policy *policy, const struct param *param);
