#include "compiler/explain/scene.h"

#include <string.h>
#include <unistd.h>

#include "compiler/base/buffer.h"
#include "compiler/base/status.h"
#include "compiler/launch/launcher.h"
#include "compiler/launch/shorten.h"
#include "compiler/values/names.h"
#include "compiler/values/path.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/plan/pool.h"

static void tolerate_absence(struct scene *scene)
{
    const size_t count = scene->bundle->mounts.count;
    struct mount_entry *entries = arena_alloc(scene->arena, count, sizeof(*entries));
    for (size_t i = 0; i < count; i++) {
        entries[i] = scene->bundle->mounts.items[i];
        entries[i].flags |= is_denial(entries[i].kind) ? RULE_BEST_EFFORT : RULE_OPTIONAL;
    }
    scene->launch.bundle.mounts.items = entries;
}

struct scene *scene_open(struct arena *arena, const char *path,
                         const struct compilation *compilation, text_list sets)
{
    struct scene *scene = arena_alloc(arena, 1, sizeof(*scene));
    struct launch *launch = &scene->launch;
    fail_as("ambit", STATUS_CANNOT_ANSWER);
    scene->arena = arena;
    scene->bundle = &compilation->bundle;
    scene->policy = &compilation->bundle.policy;
    launch->bundle = compilation->bundle;
    launch->workload = (struct user){.uid = geteuid(), .gid = getegid(), .name = "user"};
    launch->caller = launch->workload;
    launch->in_place = policy_setting(scene->policy, SETTING_IN_PLACE) != NULL;
    tolerate_absence(scene);

    FOR_EACH(set, sets)
        *APPEND(arena, launch->options.sets) = *set;
    if (compilation->units.list.count == 0)
        launch->options.bundle = path;
    FOR_EACH(unit, compilation->units.list)
        if (S_ISREG(unit->status.st_mode))
            *APPEND(arena, launch->options.protects) = unit->tree->source->path;
    return scene;
}

static bool is_set(const struct scene *scene, const char *name)
{
    const char *start = arena_format(scene->arena, "%s=", name);
    FOR_EACH(set, scene->launch.options.sets)
        if (has_prefix(*set, start))
            return true;
    return false;
}

/* A parameter with no value stands for a directory called `$NAME`, within its first bound. */
static void stand_in_for_params(struct scene *scene)
{
    FOR_EACH(param, scene->policy->params) {
        const char *name = policy_text(scene->policy, param->name);
        const char *under = policy_text(scene->policy, param->under);
        if (*policy_text(scene->policy, param->fallback) != '\0' || is_set(scene, name))
            continue;
        *APPEND(scene->arena, scene->launch.options.sets) =
            arena_format(scene->arena, "%s=%.*s/$%s", name, (int)strcspn(under, "\n"), under, name);
        *APPEND(scene->arena, scene->lacks) =
            arena_format(scene->arena, "$%s has no value; pass --set %s=PATH", name, name);
    }
}

static void add_lack(struct scene *scene, origin_id origin, const char *what)
{
    char rule[512];
    *APPEND(scene->arena, scene->lacks) = arena_format(
        scene->arena, "%s: %s", policy_cite(scene->policy, origin, rule, sizeof(rule)), what);
}

static void list_lacks(struct scene *scene)
{
    const size_t origins = scene->policy->origins.count;
    bool *found = arena_alloc(scene->arena, origins, sizeof(*found));
    bool *open = arena_alloc(scene->arena, origins, sizeof(*open));
    FOR_EACH(grant, scene->view.grants)
        found[grant->entry.origin] = true;
    FOR_EACH(opening, scene->view.openings)
        open[opening->entry.origin] = true;
    FOR_EACH(rule, scene->policy->paths) {
        if (is_denial(rule->kind) ? open[rule->origin] && !(rule->flags & RULE_BEST_EFFORT)
                                  : !found[rule->origin] && !(rule->flags & RULE_OPTIONAL))
            add_lack(scene, rule->origin, "not found on this host");
    }
}

const struct view *scene_view(struct scene *scene)
{
    if (!scene->resolved) {
        scene->resolved = true;
        scene->launch.home = launcher_home(scene->arena);
        stand_in_for_params(scene);
        pool_open();
        scene->view = view_resolve(&scene->launch);
        list_lacks(scene);
    }
    return &scene->view;
}

struct place scene_walk(struct scene *scene, const char *path)
{
    const struct roots *roots = &scene_view(scene)->roots;
    return path[0] == '.' ? roots_walk_argument(roots, path) : roots_walk(roots, path);
}

const char *scene_spell(const struct scene *scene, const char *path)
{
    const char *text = path_shortened(scene->arena, scene->policy, &scene->view.roots, path);
    if (path_parse(scene->arena, text, MAY_HAVE_PARAM | MAY_HAVE_SHELL, &text) != NULL)
        return NULL;
    return (strpbrk(text, "?[{") != NULL ? word_quoted : word_spelling)(scene->arena, text);
}
