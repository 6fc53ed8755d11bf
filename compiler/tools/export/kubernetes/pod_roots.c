/*
 * This file gives the home directory and each parameter a path in the pod, and checks it against
 * the parameter's bounds.
 */
#include "compiler/tools/export/kubernetes/pod_roots.h"

#include <string.h>

#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/front/values/path_syntax.h"
#include "compiler/tools/export/container.h"
#include "enforcer/lib/base/fail.h"

#define POD_HOME "/home/ambit"

const char *pod_path_argument(const struct export_job *job, const char *option, const char *text,
                              bool may_have_param)
{
    const char *path = NULL;
    const struct problem *problem =
        path_parse(job->arena, text, MAY_HAVE_SHELL | (may_have_param ? MAY_HAVE_PARAM : 0), &path);
    if (problem != NULL)
        fail("%s: `%s` is no path inside the pod: %s", option, text, problem->message);
    if (path[0] == '$' &&
        param_named(job->policy, arena_copy(job->arena, path + 1, strcspn(path + 1, "/"))) == NULL)
        fail("%s: `%s` names a parameter that the policy does not have", option, text);
    return may_have_param ? container_path(job, path) : container_source(job, path);
}

static void take_set(const struct export_job *job, const char *set, struct resolved_path *places)
{
    const size_t length = strcspn(set, "=");
    const char *name = arena_copy(job->arena, set, length);
    if (set[length] == '\0' || set[length + 1] == '\0')
        fail("--set %s: expected NAME=PATH", set);
    const struct param *param = param_named(job->policy, name);
    if (param == NULL)
        fail("--set %s: the policy has no parameter called %s", set, name);
    struct resolved_path *place = &places[param - job->policy->params.items];
    if (place->path != NULL)
        fail("--set gives %s two values", name);
    place->path = pod_path_argument(job, "--set", set + length + 1, false);
}

static bool defaults_to_cwd(const struct policy *policy, const struct param *param)
{
    return strcmp(policy_text(policy, param->fallback), "cwd") == 0;
}

static const char *default_of(const struct export_job *job, const struct param *param)
{
    const char *name = policy_text(job->policy, param->name);
    const char *fallback = policy_text(job->policy, param->fallback);
    if (*fallback == '\0' || param_variable(job->policy, param) != NULL)
        fail_rule(job->policy, param->origin, "the parameter has no value; pass --set %s=PATH",
                  name);
    return defaults_to_cwd(job->policy, param) ? arena_format(job->arena, "/%s", name)
                                               : container_source(job, fallback);
}

static void check_bounds(const struct export_job *job, const struct param *param, const char *path)
{
    char *rest = arena_format(job->arena, "%s", policy_text(job->policy, param->under));
    if (*rest == '\0')
        return;
    for (const char *bound; (bound = strsep(&rest, "\n")) != NULL && *bound != '\0';)
        if (path_within(path, container_source(job, bound)))
            return;
    fail_rule(job->policy, param->origin, "%s is not under a directory that the rule lists", path);
}

void pod_set_roots(struct export_job *job)
{
    const struct policy *policy = job->policy;
    struct resolved_path *places = arena_alloc(job->arena, policy->params.count, sizeof(*places));
    job->launch.home = POD_HOME;
    job->launch.workload =
        job->config->user.name != NULL
            ? job->config->user
            : (struct user){.uid = NOBODY_ID, .gid = NOBODY_ID, .name = "nobody"};
    job->roots =
        (struct roots){.launch = &job->launch, .home = {.path = POD_HOME}, .params = places};
    FOR_EACH(set, job->config->sets)
        take_set(job, *set, places);
    FOR_EACH(param, policy->params) {
        if (places->path == NULL)
            places->path = default_of(job, param);
        check_bounds(job, param, places++->path);
    }
    FOR_EACH(rule, policy->places) {
        const char *source = container_source(job, policy_text(policy, rule->path));
        const char *place = container_source(job, policy_text(policy, rule->place));
        if (strcmp(source, place) != 0 && !job->config->full_sandbox)
            *APPEND(job->arena, job->roots.moves) =
                (struct move){rule->origin, false, source, place};
    }
}

const char *pod_directory(const struct export_job *job)
{
    const char *named = container_workdir(job);
    if (named != NULL)
        return named;
    for (size_t i = 0; i < job->policy->params.count; i++)
        if (defaults_to_cwd(job->policy, &job->policy->params.items[i]))
            return container_path(job, job->roots.params[i].path);
    return "/";
}
