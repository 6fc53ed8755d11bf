/*
 * This file resolves and checks the parameters, and fills them into paths and templates. The
 * planner calls it with the caller's right to read files, and `ambit` with its user's.
 */
#include "enforcer/services/plan/roots.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/image_store.h"
#include "enforcer/lib/host/transient_error.h"
#include "enforcer/lib/match/places.h"
#include "enforcer/services/plan/conditions.h"
#include "enforcer/services/plan/pool.h"

static bool is_named(const char *name, const char *text, size_t length)
{
    return strlen(name) == length && strncmp(name, text, length) == 0;
}

static const struct param *find_param(const struct policy *policy, const char *name, size_t length)
{
    FOR_EACH(param, policy->params)
        if (is_named(policy_text(policy, param->name), name, length))
            return param;
    return NULL;
}

static const struct resolved_path *value_of(const struct roots *roots, const char *name,
                                            size_t length)
{
    const struct policy *policy = &roots->launch->bundle.policy;
    const struct param *param = find_param(policy, name, length);
    if (param == NULL)
        fail("the bundle uses $%.*s, which it does not declare", (int)length, name);
    return &roots->params[param - policy->params.items];
}

struct resolved_path roots_start(const struct roots *roots, const char *path, const char **rest)
{
    const size_t length = strcspn(path, "/");
    *rest = path + length + (path[length] == '/');
    if (path[0] == '$')
        return *value_of(roots, path + 1, length - 1);
    return path[0] == '~' ? roots->home : walk(NULL, "/");
}

struct resolved_path roots_walk(const struct roots *roots, const char *path)
{
    if (path[0] == '/')
        return walk(NULL, path);
    const char *rest = NULL;
    const struct resolved_path start = roots_start(roots, path, &rest);
    return walk(&start, rest);
}

struct resolved_path roots_walk_argument(const struct roots *roots, const char *path)
{
    if (path[0] == '/')
        return walk(NULL, path);
    if (roots->cwd == NULL)
        fail("cannot resolve %s: the working directory no longer exists; start in one that does",
             path);
    return walk(NULL, pool_join(roots->cwd, path, strlen(path)));
}

const char *roots_image(const struct roots *roots)
{
    return roots->moves.count > 0 && roots->moves.items->is_image ? roots->moves.items->source
                                                                  : NULL;
}

struct resolved_path roots_start_rule(const struct roots *roots, const char *path,
                                      const char **rest)
{
    if (!path_is_images(&roots->launch->bundle.policy, path))
        return roots_start(roots, path, rest);
    *rest = path + 1;
    return roots->image;
}

struct resolved_path roots_walk_rule(const struct roots *roots, const char *path)
{
    return path_is_images(&roots->launch->bundle.policy, path) ? walk(&roots->image, path + 1)
                                                               : roots_walk(roots, path);
}

const struct move *roots_move(const struct roots *roots, const char *path)
{
    const struct move *deepest = NULL;
    FOR_EACH(move, roots->moves)
        if (path_within(path, move->source) &&
            (deepest == NULL || path_within(move->source, deepest->source)))
            deepest = move;
    return deepest;
}

/* `path` lies in `from`. */
static char *replace_start(const char *path, const char *from, const char *to)
{
    const char *rest = strcmp(from, "/") == 0 && path[1] != '\0' ? path : path + strlen(from);
    char *result = allocate(strlen(to) + strlen(rest) + 1);
    stpcpy(stpcpy(result, strcmp(to, "/") == 0 && *rest != '\0' ? "" : to), rest);
    return result;
}

char *roots_place(const struct roots *roots, const char *path)
{
    const struct move *move = roots_move(roots, path);
    return move == NULL ? format_text("%s", path) : replace_start(path, move->source, move->place);
}

char *roots_undo_at(const struct roots *roots, const char *name)
{
    FOR_EACH(move, roots->moves)
        if (!move->is_image && path_within(name, move->place))
            return replace_start(name, move->place, move->source);
    return format_text("%s", name);
}

char *roots_locate(const struct roots *roots, const char *name)
{
    const struct policy *policy = &roots->launch->bundle.policy;
    FREEING char *const path = roots_undo_at(roots, name);
    bool is_hosts = strcmp(path, name) != 0 || !path_is_images(policy, name) ||
                    path_within(name, roots->home.path);
    for (size_t i = 0; i < policy->params.count; i++)
        is_hosts |= path_within(name, roots->params[i].path) && roots_move(roots, name) == NULL;
    return is_hosts ? format_text("%s", path) : replace_start(name, "/", roots_image(roots));
}

static char *locate_target(const void *roots, const char *target)
{
    return roots_locate(roots, target);
}

struct resolved_path roots_follow_inside(const struct roots *roots,
                                         const struct resolved_path *start, const char *path)
{
    return walk_locating(start, path, locate_target, roots);
}

struct resolved_path roots_walk_inside(const struct roots *roots, const char *name)
{
    const char *rest = NULL;
    FREEING char *const located = name[0] == '/' ? roots_locate(roots, name) : NULL;
    const struct resolved_path start =
        located != NULL ? (struct resolved_path){0} : roots_start(roots, name, &rest);
    return roots_follow_inside(roots, &start, located != NULL ? located : rest);
}

/* The value that `--set` gives a parameter, or NULL. */
static const char *value_given(const struct options *options, const char *name)
{
    const char *value = NULL;
    FOR_EACH(set, options->sets) {
        const size_t length = strcspn(*set, "=");
        if (!is_named(name, *set, length))
            continue;
        if (value != NULL)
            fail("--set gives %s two values", name);
        value = *set + length + 1;
    }
    return value;
}

static void check_names_given(const struct launch *launch)
{
    FOR_EACH(set, launch->options.sets) {
        const size_t length = strcspn(*set, "=");
        if ((*set)[length] == '\0' || (*set)[length + 1] == '\0')
            fail("--set %s: expected NAME=PATH", *set);
        if (find_param(&launch->bundle.policy, *set, length) == NULL)
            fail("--set %s: the policy has no parameter called %.*s", *set, (int)length, *set);
    }
}

/* Starting in the wrong directory must not hand over the whole home, or its keys and settings. */
static struct resolved_path default_cwd(const struct roots *roots, const struct param *param)
{
    const struct policy *policy = &roots->launch->bundle.policy;
    const struct resolved_path resolved = roots_walk_argument(roots, ".");
    const char *home = roots->home.path;
    const char *what = NULL;
    if (path_within(home, resolved.path))
        what =
            strcmp(home, resolved.path) == 0 ? "is the home directory" : "holds the home directory";
    else if (path_within(resolved.path, home) &&
             strncmp(resolved.path + strlen(home), "/.", 2) == 0)
        what = "is in a dot-directory of the home directory";
    if (what != NULL)
        fail_rule(policy, param->origin,
                  "the working directory %s %s; start in the project, or pass --set %s=PATH",
                  resolved.path, what, policy_text(policy, param->name));
    return resolved;
}

static void check_under(const struct roots *roots, const struct param *param, const char *path)
{
    const struct policy *policy = &roots->launch->bundle.policy;
    char *rest = pool_text(policy_text(policy, param->under));
    if (*rest == '\0')
        return;
    for (const char *bound; (bound = strsep(&rest, "\n")) != NULL && *bound != '\0';)
        if (path_within(path, roots_walk(roots, bound).path))
            return;
    fail_rule(
        policy, param->origin,
        "%s is not under a directory that the rule lists; pass --set %s=PATH with one that is",
        path, policy_text(policy, param->name));
}

const char *param_variable(const struct policy *policy, const struct param *param)
{
    const char *fallback = policy_text(policy, param->fallback);
    return strncmp(fallback, FROM_VARIABLE, strlen(FROM_VARIABLE)) == 0
               ? fallback + strlen(FROM_VARIABLE)
               : NULL;
}

static struct resolved_path resolve_param(const struct roots *roots, const struct param *param)
{
    const struct policy *policy = &roots->launch->bundle.policy;
    const char *name = policy_text(policy, param->name);
    const char *fallback = policy_text(policy, param->fallback);
    const char *variable = param_variable(policy, param);
    const char *value = value_given(&roots->launch->options, name);
    if (value == NULL && variable != NULL)
        value = getenv(variable);
    if (variable != NULL && (value == NULL || *value == '\0'))
        fail_rule(policy, param->origin,
                  "$%s is not set; set it, keep it through sudo with --preserve-env=%s, or pass "
                  "--set %s=PATH",
                  variable, variable, name);
    if (value != NULL && value[0] == '~' && (value[1] == '/' || value[1] == '\0'))
        return roots_walk(roots, value); /* shells leave the tilde in `name=~/dir` alone */
    if (value != NULL)
        return roots_walk_argument(roots, value);
    if (*fallback == '\0')
        fail_rule(policy, param->origin, "the parameter has no value; pass --set %s=PATH", name);
    return strcmp(fallback, "cwd") == 0 ? default_cwd(roots, param) : roots_walk(roots, fallback);
}

bool roots_uses_store_of_root(const struct launch *launch)
{
    return launch->privileged || launch->caller.uid == 0;
}

static struct resolved_path find_image(const struct roots *roots, const struct image_rule *image)
{
    const struct launch *launch = roots->launch;
    FREEING char *const store =
        image_store_path(launch->options.store, roots_uses_store_of_root(launch), launch->home);
    FREEING char *const path = format_text("%s/" IMAGE_STORE_IMAGES "/%s/" IMAGE_ROOT, store,
                                           policy_text(&launch->bundle.policy, image->digest));
    struct resolved_path root = roots_walk_argument(roots, path);
    root.links = NULL;
    return root;
}

/* A place that is the path's own name only says that the path is the host's. */
static void resolve_moves(struct roots *roots)
{
    const struct policy *policy = &roots->launch->bundle.policy;
    const struct image_rule *image = policy_image(policy);
    struct move *moves = pool_alloc((policy->places.count + 1) * sizeof(*moves));
    roots->moves.items = moves;
    if (image != NULL) {
        roots->image = find_image(roots, image);
        moves[roots->moves.count++] = (struct move){image->origin, true, roots->image.path, "/"};
        walk_set_image(roots->image.path);
    }
    FOR_EACH(rule, policy->places) {
        const char *path = policy_text(policy, rule->path);
        const char *place = policy_text(policy, rule->place);
        if (strcmp(path, place) == 0)
            continue;
        if (place[0] == '~')
            place = pool_join(roots->home.path, place + 2, strlen(place + 2));
        const char *source = roots_walk(roots, path).path;
        if (strcmp(source, place) != 0)
            moves[roots->moves.count++] = (struct move){rule->origin, false, source, place};
    }
}

struct roots roots_resolve(const struct launch *launch)
{
    walk_set_image(NULL);
    const struct policy *policy = &launch->bundle.policy;
    struct resolved_path *params = pool_alloc(policy->params.count * sizeof(*params));
    FREEING char *const cwd = getcwd(NULL, 0);
    if (cwd == NULL && is_transient_error(errno))
        fail("cannot find the working directory: %m");
    struct roots roots = {.launch = launch,
                          .home = walk(NULL, launch->home),
                          .params = params,
                          .cwd = cwd == NULL ? NULL : pool_text(cwd)};
    must(clock_gettime(CLOCK_REALTIME, &roots.resolved_at), "read the clock");
    check_names_given(launch);
    FOR_EACH(param, policy->params) {
        *params = resolve_param(&roots, param);
        check_under(&roots, param, params++->path);
    }
    conditions_check(&roots);
    resolve_moves(&roots);
    return roots;
}

static void put_value(const struct roots *roots, const char *name, size_t length, bool in_file,
                      FILE *out)
{
    const struct user *user = &roots->launch->workload;
    const bool is_param = !in_file && !is_named("~", name, length);
    FREEING char *const param =
        is_param ? roots_place(roots, value_of(roots, name, length)->path) : NULL;
    if (is_param || is_named("~", name, length))
        (void)fputs(is_param ? param : roots->launch->home, out);
    else if (is_named("user", name, length))
        (void)fputs(user->name, out);
    else
        (void)fprintf(out, "%u", is_named("uid", name, length) ? user->uid : user->gid);
}

static const char *expand(const struct roots *roots, const char *template, bool in_file)
{
    if (strchr(template, '$') == NULL)
        return template;
    FREEING char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (out == NULL)
        fail("out of memory");
    for (const char *at = template; *at != '\0'; at++) {
        const char *end = strncmp(at, "${", 2) == 0 ? strchr(at, '}') : NULL;
        if (end != NULL) {
            put_value(roots, at + 2, (size_t)(end - at - 2), in_file, out);
            at = end;
        } else {
            (void)fputc(*at, out);
            at += strncmp(at, "$$", 2) == 0;
        }
    }
    must(fclose(out), "expand a value");
    return pool_text(text);
}

const char *roots_expand(const struct roots *roots, const char *template)
{
    return expand(roots, template, false);
}

const char *roots_expand_file(const struct roots *roots, const char *template)
{
    return expand(roots, template, true);
}
