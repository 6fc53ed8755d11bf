/*
 * A policy as a launch would find it on this host, for a review.
 *
 * The planner's own code resolves it. But a review often runs where the policy's paths, commands
 * and parameters are missing, so their absence is listed instead of ending the program. Anything
 * else that would stop a launch still does, with status 2.
 */
#pragma once

#include "compiler/base/buffer.h"
#include "compiler/compile.h"
#include "enforcer/services/plan/view.h"

struct scene {
    struct arena *arena;
    const struct bundle *bundle;
    const struct policy *policy;
    struct launch launch; /* its bundle is a copy in which every path may be missing */
    struct view view;     /* once `scene_view` has been called */
    bool resolved;
    text_list lacks; /* what a launch here would miss, each as a sentence */
};

/* `path` is the file that `compilation` came from, and `sets` are NAME=PATH. */
struct scene *scene_open(struct arena *arena, const char *path,
                         const struct compilation *compilation, text_list sets);

/* Looks at the host the first time. Only requests about files need it. */
const struct view *scene_view(struct scene *scene);

/* Resolves a request's path on the host. */
struct place scene_walk(struct scene *scene, const char *path);

/* A host's path as a rule should spell it, from the deepest parameter or `~`; NULL if none can. */
const char *scene_spell(const struct scene *scene, const char *path);
