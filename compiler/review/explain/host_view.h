/*
 * A host view is a policy as a launch would find it on this host.
 *
 * The planner's own code resolves it. But a review often runs where the policy's paths, commands
 * and parameters are missing, so their absence is listed instead of ending the program. Anything
 * else that would stop a launch still does, with status 2.
 */
#pragma once

#include "compiler/back/compile.h"
#include "compiler/base/text.h"
#include "enforcer/services/plan/view.h"

struct host_view {
    struct arena *arena;
    const struct bundle *bundle;
    const struct policy *policy;
    struct launch launch; /* its bundle is a copy in which every path may be missing */
    struct view view;     /* once `host_view_resolve` has been called */
    bool resolved;
    text_list missing; /* what a launch here would miss, each as a sentence */
};

/* `path` is the file that `compilation` came from, and `sets` are NAME=PATH. */
struct host_view *host_view_open(struct arena *arena, const char *path,
                                 const struct compilation *compilation, text_list sets);

/* Looks at the host the first time. Only requests about files need it. */
const struct view *host_view_resolve(struct host_view *host_view);

/*
 * Resolves a request's path on the host. If the sandbox shows no file of the host's by that path,
 * it is taken for a name inside: one in a place of `at`, or in the image.
 */
struct resolved_path host_view_walk(struct host_view *host_view, const char *path);

/* Whether nothing is known of a resolved path, since it is the image's and the store lacks that. */
bool host_view_lacks_image(const struct host_view *host_view, const char *path);

/* The name that a resolved path has inside; and the same, but only for a file of the image. */
const char *host_view_place(const struct host_view *host_view, const char *path);
const char *host_view_name(const struct host_view *host_view, const char *path);

/* A host's path as a rule should spell it, from the deepest parameter or `~`; NULL if none can. */
const char *host_view_format_path(const struct host_view *host_view, const char *path);
