/*
 * This module resolves the roots that a policy's paths start from: the home directory, the
 * parameters and the image. It also knows under which names they appear inside. The planner calls
 * it with the caller's right to read files, and `ambit` with its user's.
 */
#pragma once

#include <time.h>

#include "enforcer/lib/base/launch.h"
#include "enforcer/services/plan/walk.h"

/* A host's path that appears under another name: that of an `at`, or an image's root. */
struct move {
    origin_id origin;
    bool is_image;
    const char *source; /* free of symlinks */
    const char *place;
};

struct roots {
    const struct launch *launch;
    struct resolved_path home;
    const struct resolved_path *params; /* one for each of the policy's parameters, in its order */
    const char *cwd;                    /* NULL if the caller's has been removed */
    struct timespec resolved_at;
    struct resolved_path image; /* its root in the store; only the planner has this */
    TABLE(struct move) moves;   /* the image's comes first */
};

/* Resolves each parameter once, and fails on one that is unknown, missing or out of bounds. */
struct roots roots_resolve(const struct launch *launch);

/* The root of a policy's path. `rest` is left pointing at what follows it, with no slash first. */
struct resolved_path roots_start(const struct roots *roots, const char *path, const char **rest);

/* Resolves on the host a policy's path that has no wildcard; or a path from the command line. */
struct resolved_path roots_walk(const struct roots *roots, const char *path);
struct resolved_path roots_walk_argument(const struct roots *roots, const char *path);

/* Whether the store of images is by default that of root, and must be root's. */
bool roots_uses_store_of_root(const struct launch *launch);

/* The directory in the store that holds the image's files, which may be missing; or NULL. */
const char *roots_image(const struct roots *roots);

/* As `roots_start` and `roots_walk`, but in the image if the rule's path is the image's. */
struct resolved_path roots_start_rule(const struct roots *roots, const char *path,
                                      const char **rest);
struct resolved_path roots_walk_rule(const struct roots *roots, const char *path);

/* The move that takes a host's path along, or NULL. */
const struct move *roots_move(const struct roots *roots, const char *path);

/*
 * These three go by the text, need no pool, and give their result on the heap. The first gives the
 * name that a host's path has inside. The second takes such a name back to the host's path, and the
 * third does the same but leaves a name in the image as it is, which is how a rule would spell it.
 */
char *roots_place(const struct roots *roots, const char *path);
char *roots_locate(const struct roots *roots, const char *name);
char *roots_undo_at(const struct roots *roots, const char *name);

/* Resolves an absolute name, or a path from `~` or a parameter, as the workload would find it. */
struct resolved_path roots_walk_inside(const struct roots *roots, const char *name);

/* Starts as `walk` does, but takes each link's absolute target for a name inside. */
struct resolved_path roots_follow_inside(const struct roots *roots,
                                         const struct resolved_path *start, const char *path);

/* Fills in `${param}`, with its name inside, `${~}` and `$$`. The result lives in the pool. */
const char *roots_expand(const struct roots *roots, const char *template);
/* The same for a generated file, which knows `${user}`, `${uid}`, `${gid}` and `${~}`. */
const char *roots_expand_file(const struct roots *roots, const char *template);

/* How a bundle spells `default env:NAME`. An older enforcer refuses it as an unknown parameter. */
#define FROM_VARIABLE "$env:"

/* The launcher's variable that holds the parameter's default, or NULL. */
const char *param_variable(const struct policy *policy, const struct param *param);
