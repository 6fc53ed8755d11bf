/* This file has the planner resolve a policy on this host, and lists what is missing there. */
#include "compiler/review/explain/host_view.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compiler/base/launcher.h"
#include "compiler/base/status.h"
#include "compiler/base/text.h"
#include "compiler/front/values/identifier.h"
#include "compiler/front/values/path_syntax.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/match/places.h"
#include "enforcer/services/plan/backing.h"
#include "enforcer/services/plan/places.h"
#include "enforcer/services/plan/pool.h"

static void tolerate_absence(struct host_view *host_view)
{
    const size_t count = host_view->bundle->mounts.count;
    struct mount_entry *entries = arena_alloc(host_view->arena, count, sizeof(*entries));
    for (size_t i = 0; i < count; i++) {
        entries[i] = host_view->bundle->mounts.items[i];
        entries[i].flags |= kind_is_denial(entries[i].kind) ? RULE_BEST_EFFORT : RULE_OPTIONAL;
    }
    host_view->launch.bundle.mounts.items = entries;
}

struct host_view *host_view_open(struct arena *arena, const char *path,
                                 const struct compilation *compilation, text_list sets)
{
    struct host_view *host_view = arena_alloc(arena, 1, sizeof(*host_view));
    struct launch *launch = &host_view->launch;
    fail_as("ambit", STATUS_CANNOT_ANSWER);
    host_view->arena = arena;
    host_view->bundle = &compilation->bundle;
    host_view->policy = &compilation->bundle.policy;
    launch->bundle = compilation->bundle;
    launch->workload = (struct user){.uid = geteuid(), .gid = getegid(), .name = "user"};
    launch->caller = launch->workload;
    launch->in_place = policy_setting(host_view->policy, SETTING_IN_PLACE) != NULL;
    tolerate_absence(host_view);

    FOR_EACH(set, sets)
        *APPEND(arena, launch->options.sets) = *set;
    if (compilation->units.list.count == 0)
        launch->options.bundle = path;
    FOR_EACH(unit, compilation->units.list)
        if (S_ISREG(unit->status.st_mode))
            *APPEND(arena, launch->options.protects) = unit->tree->source->path;
    return host_view;
}

static bool is_set(const struct host_view *host_view, const char *name)
{
    const char *start = arena_format(host_view->arena, "%s=", name);
    FOR_EACH(set, host_view->launch.options.sets)
        if (has_prefix(*set, start))
            return true;
    return false;
}

/* A parameter with no value stands for a directory called `$NAME`, within its first bound. */
static void stand_in_for_params(struct host_view *host_view)
{
    FOR_EACH(param, host_view->policy->params) {
        const char *name = policy_text(host_view->policy, param->name);
        const char *under = policy_text(host_view->policy, param->under);
        const char *variable = param_variable(host_view->policy, param);
        const char *fallback =
            variable != NULL ? getenv(variable) : policy_text(host_view->policy, param->fallback);
        if ((fallback != NULL && *fallback != '\0') || is_set(host_view, name))
            continue;
        *APPEND(host_view->arena, host_view->launch.options.sets) = arena_format(
            host_view->arena, "%s=%.*s/$%s", name, (int)strcspn(under, "\n"), under, name);
        *APPEND(host_view->arena, host_view->missing) =
            arena_format(host_view->arena, "$%s has no value; pass --set %s=PATH", name, name);
    }
}

static void add_missing(struct host_view *host_view, origin_id origin, const char *what)
{
    char rule[512];
    *APPEND(host_view->arena, host_view->missing) =
        arena_format(host_view->arena, "%s: %s",
                     policy_cite(host_view->policy, origin, rule, sizeof(rule)), what);
}

static void list_missing(struct host_view *host_view)
{
    const struct image_rule *image = policy_image(host_view->policy);
    if (image != NULL && host_view->view.roots.image.error != 0) {
        add_missing(host_view, image->origin,
                    "not in the store, so its symlinks are unknown; run `ambit pull`");
        return;
    }
    const size_t origins = host_view->policy->origins.count;
    bool *found = arena_alloc(host_view->arena, origins, sizeof(*found));
    bool *open = arena_alloc(host_view->arena, origins, sizeof(*open));
    FOR_EACH(grant, host_view->view.grants)
        found[grant->entry.origin] = true;
    FOR_EACH(gap, host_view->view.protect_gaps)
        open[gap->entry.origin] = true;
    FOR_EACH(rule, host_view->policy->paths) {
        const char *path = policy_text(host_view->policy, rule->path);
        const bool is_images =
            image != NULL && (is_command_name(path) || path_is_images(host_view->policy, path));
        if (kind_is_denial(rule->kind) ? open[rule->origin] && !(rule->flags & RULE_BEST_EFFORT)
                                       : !found[rule->origin] && !(rule->flags & RULE_OPTIONAL))
            add_missing(host_view, rule->origin,
                        is_images ? "not found in the image" : "not found on this host");
    }
}

const struct view *host_view_resolve(struct host_view *host_view)
{
    if (!host_view->resolved) {
        host_view->resolved = true;
        host_view->launch.home = launcher_home(host_view->arena);
        stand_in_for_params(host_view);
        pool_open();
        host_view->view = view_resolve(&host_view->launch);
        (void)places_view(&host_view->view); /* it refuses what a launch would */
        list_missing(host_view);
    }
    return &host_view->view;
}

struct resolved_path host_view_walk(struct host_view *host_view, const char *path)
{
    const struct roots *roots = &host_view_resolve(host_view)->roots;
    if (path[0] == '.')
        return roots_walk_argument(roots, path);
    const struct resolved_path on_host = roots_walk(roots, path);
    const struct path_verdict verdict = match_path(&host_view->view.grants, on_host.path);
    return roots->moves.count == 0 || shows_host(&verdict) || walk_is_in_image(on_host.path)
               ? on_host
               : roots_walk_inside(roots, path);
}

bool host_view_lacks_image(const struct host_view *host_view, const char *path)
{
    return walk_is_in_image(path) && host_view->view.roots.image.error != 0;
}

const char *host_view_place(const struct host_view *host_view, const char *path)
{
    FREEING char *const place = roots_place(&host_view->view.roots, path);
    return arena_format(host_view->arena, "%s", place);
}

const char *host_view_name(const struct host_view *host_view, const char *path)
{
    return walk_is_in_image(path) ? host_view_place(host_view, path) : path;
}

const char *host_view_format_path(const struct host_view *host_view, const char *path)
{
    const char *text = walk_is_in_image(path) ? host_view_place(host_view, path)
                                              : path_shortened(host_view->arena, host_view->policy,
                                                               &host_view->view.roots, path);
    if (path_parse(host_view->arena, text, MAY_HAVE_PARAM | MAY_HAVE_SHELL, &text) != NULL)
        return NULL;
    return word_proposed(host_view->arena, text);
}
