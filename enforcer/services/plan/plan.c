/*
 * This file makes a plan: the view, its layout, the environment and the working directory. The
 * planner calls it with the caller's right to read files, and `ambit` with its user's.
 */
#include "enforcer/services/plan/plan.h"

#include <stdlib.h>
#include <string.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/match/places.h"
#include "enforcer/services/plan/awaited.h"
#include "enforcer/services/plan/git/user_settings.h"
#include "enforcer/services/plan/inspection.h"
#include "enforcer/services/plan/limit_files.h"
#include "enforcer/services/plan/places.h"
#include "enforcer/services/plan/pool.h"
#include "enforcer/services/plan/ssh_includes.h"

struct environment {
    const char **items;
    size_t count;
};

static void set(void *list, const char *name, const char *value)
{
    struct environment *environment = list;
    FREEING char *const entry = format_text("%s=%s", name, value);
    size_t i = 0;
    while (i < environment->count && strncmp(environment->items[i], entry, strlen(name) + 1) != 0)
        i++;
    environment->items[i] = pool_text(entry);
    environment->count += i == environment->count;
}

/* Unless `at` moves it, an absolute directory keeps its spelling, since its links are recreated. */
static char *search_path(const struct view *view)
{
    const struct policy *policy = &view->roots.launch->bundle.policy;
    char *path = NULL;
    for (size_t i = 0; i < view->search.count; i++) {
        const struct search_dir *rule = &policy->search.items[i];
        const char *written = policy_text(policy, rule->path);
        const struct move *move = roots_move(&view->roots, view->search.items[i].path);
        FREEING char *const place = roots_place(&view->roots, view->search.items[i].path);
        const char *directory =
            written[0] == '/' && (move == NULL || move->is_image) ? written : place;
        if (strchr(directory, ':') != NULL)
            fail_rule(policy, rule->origin, "%s has a colon, which PATH cannot hold", directory);
        FREEING char *const before = path;
        path = format_text("%s%s%s", i == 0 ? "" : before, i == 0 ? "" : ":", directory);
    }
    return path;
}

static const char *const *make_environment(const struct view *view)
{
    enum {
        FIXED = 6 + TRUST_VARIABLES
    };
    const struct launch *launch = view->roots.launch;
    const struct policy *policy = &launch->bundle.policy;
    struct environment environment = {
        pool_alloc((FIXED + policy->secrets.count + policy->variables.count + 1) * sizeof(char *)),
        0};
    FREEING char *const path = search_path(view);
    set(&environment, "PATH", path == NULL ? "" : path);
    set(&environment, "HOME", launch->home);
    set(&environment, "USER", launch->workload.name);
    set(&environment, "TMPDIR", "/tmp");
    if (view->git.has_settings)
        set(&environment, "GIT_CONFIG_SYSTEM", GIT_SETTINGS_FILE);
    if (view->git.has_settings && view->git.sparse_index) /* only a full index can be checked */
        set(&environment, "GIT_CONFIG_PARAMETERS", "'index.sparse=false'");

    FOR_EACH(variable, policy->variables) {
        const char *name = policy_text(policy, variable->name);
        const char *value = variable->kind == VARIABLE_PASS
                                ? getenv(name)
                                : roots_expand(&view->roots, policy_text(policy, variable->value));
        if (value != NULL)
            set(&environment, name, value);
    }
    inspection_variables(view, &environment, set);
    return environment.items;
}

void plan_make(const struct launch *launch, struct plan *plan)
{
    plan->view = view_resolve(launch);
    plan->cores = cores_choose(launch);
    limit_files_add(&plan->view, plan->cores);
    ssh_includes_copy(&plan->view);
    const struct view mounted = awaited_add(&plan->view);
    const struct view laid_out = places_view(&mounted);
    plan->inside =
        mounted.grants.items == plan->view.grants.items ? laid_out : places_view(&plan->view);
    plan->layout = layout_view(&laid_out);
    plan->kept = kept_rewrite(&mounted, &laid_out, &plan->layout);
}

/* Init refuses to start the command if it cannot enter the directory of `workdir`. */
static const char *starting_directory(const struct plan *plan)
{
    const struct roots *roots = &plan->view.roots;
    const struct policy *policy = &roots->launch->bundle.policy;
    const struct workdir_rule *rule = policy_workdir(policy);
    FREEING char *place = NULL;
    if (rule != NULL)
        place = roots_place(roots, roots_walk_inside(roots, policy_text(policy, rule->path)).path);
    else if (roots->cwd != NULL)
        place = places_find_directory(&plan->inside, roots->cwd);
    return place == NULL ? NULL : pool_text(place);
}

void plan_add_command(const struct launch *launch, struct plan *plan)
{
    plan->directory = starting_directory(plan);
    if (launch->options.hold == NULL && !launch->options.probe)
        plan->command = host_command_find(&plan->view, plan->directory, launch->options.command[0]);
    plan->environment = make_environment(&plan->view);
}
