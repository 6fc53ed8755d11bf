/*
 * This file makes a plan: the view, its layout, the environment and the working directory. The
 * planner calls it with the caller's right to read files, and `ambit` with its user's.
 */
#include "enforcer/services/plan/plan.h"

#include <stdlib.h>
#include <string.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/plan/awaited.h"
#include "enforcer/services/plan/git/user_settings.h"
#include "enforcer/services/plan/inspection.h"
#include "enforcer/services/plan/limit_files.h"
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

/* Absolute directories keep the policy's spelling, since their links are recreated inside. */
static char *search_path(const struct view *view)
{
    const struct policy *policy = &view->roots.launch->bundle.policy;
    char *path = NULL;
    for (size_t i = 0; i < view->search.count; i++) {
        const struct search_dir *rule = &policy->search.items[i];
        const char *written = policy_text(policy, rule->path);
        const char *directory = written[0] == '/' ? written : view->search.items[i].path;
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

bool plan_shows(const struct plan *plan, const char *directory)
{
    return plan->view.roots.launch->in_place || match_path(&plan->view.grants, directory).readable;
}

void plan_make(const struct launch *launch, struct plan *plan)
{
    plan->view = view_resolve(launch);
    plan->cores = cores_choose(launch);
    limit_files_add(&plan->view, plan->cores);
    ssh_includes_copy(&plan->view);
    const struct view mounted = awaited_add(&plan->view);
    plan->layout = layout_view(&mounted);
    plan->kept = kept_rewrite(&mounted, &plan->layout);
}

void plan_add_command(const struct launch *launch, struct plan *plan)
{
    if (launch->options.hold == NULL && !launch->options.probe)
        plan->command = host_command_find(&plan->view, launch->options.command[0]);
    plan->environment = make_environment(&plan->view);
    const char *cwd = plan->view.roots.cwd;
    if (cwd != NULL && plan_shows(plan, cwd))
        plan->directory = cwd;
}
