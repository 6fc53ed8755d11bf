/*
 * A boundary serves many policies, each of which has only some of its parameters and search
 * directories. This file fits a boundary to one policy, and collects the conditions on that
 * policy's launches.
 */
#include <string.h>

#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/review/diff/pass.h"
#include "enforcer/lib/match/path_kinds.h"

static const char *param_at_start(struct arena *arena, const char *path)
{
    return path[0] == '$' ? arena_copy(arena, path + 1, strcspn(path + 1, "/")) : NULL;
}

bool starts_from_unknown(struct arena *arena, const struct policy *policy, const char *path)
{
    return path[0] == '$' && param_named(policy, param_at_start(arena, path)) == NULL;
}

bool search_lists(const struct policy *policy, const char *directory)
{
    FOR_EACH(listed, policy->search)
        if (strcmp(policy_text(policy, listed->path), directory) == 0)
            return true;
    return false;
}

/*
 * A guard on a name covers that name in each search directory. Where the policy does not list the
 * directory, its own guard misses the file, so it must not be able to run that file at all.
 */
static void deny_unguarded(struct arena *arena, struct bundle *boundary, const char *directory)
{
    struct policy *rules = &boundary->policy;
    FOR_EACH(guard, rules->guards) {
        const char *command = policy_text(rules, guard->command);
        if (strchr("/~$", command[0]) != NULL)
            continue;
        const text_id path = texts_add(
            arena, rules,
            arena_format(arena, "%s/%s", strcmp(directory, "/") == 0 ? "" : directory, command));
        *APPEND(arena, boundary->mounts) =
            (struct mount_entry){.origin = guard->origin, .path = path, .kind = PATH_DENY_RUN};
    }
}

/*
 * No launch gives a value to a parameter that the policy lacks, so what the boundary grants there
 * is left out. What it denies there stays, or a policy could shed a denial by renaming the
 * parameter.
 */
const struct bundle *boundary_for(struct arena *arena, const struct bundle *boundary,
                                  const struct policy *policy)
{
    const struct policy *rules = &boundary->policy;
    struct bundle *fitted = arena_alloc(arena, 1, sizeof(*fitted));
    *fitted = *boundary;
    texts_reopen(arena, &fitted->policy);
    fitted->mounts.items = NULL;
    fitted->mounts.count = 0;
    fitted->policy.search.items = NULL;
    fitted->policy.search.count = 0;
    FOR_EACH(entry, boundary->mounts)
        if (kind_is_denial(entry->kind) ||
            !starts_from_unknown(arena, policy, policy_text(rules, entry->path)))
            *APPEND(arena, fitted->mounts) = *entry;
    FOR_EACH(listed, rules->search) {
        const char *directory = policy_text(rules, listed->path);
        if (starts_from_unknown(arena, policy, directory))
            continue;
        *APPEND(arena, fitted->policy.search) = *listed;
        if (!search_lists(policy, directory))
            deny_unguarded(arena, fitted, directory);
    }
    return fitted;
}

static void add_once(const struct pass *pass, struct condition condition)
{
    FOR_EACH(known, *pass->conditions)
        if (strcmp(known->inner, condition.inner) == 0 &&
            strcmp(known->outer, condition.outer) == 0 &&
            known->may_be_equal == condition.may_be_equal)
            return;
    *APPEND(pass->arena, *pass->conditions) = condition;
}

/* Whether home directories usually lie in a bound, so that a condition on all of it would never
 * hold. */
static bool holds_homes(const char *bound)
{
    return strcmp(bound, "/") == 0 || strcmp(bound, "~") == 0 || strcmp(bound, "/home") == 0 ||
           strcmp(bound, "/root") == 0;
}

/* A parameter that the policy lacks may be any directory within its bounds. */
static bool add_for_each_bound(const struct pass *pass, struct condition condition)
{
    struct arena *arena = pass->arena;
    const struct param *param = param_named(pass->old, param_at_start(arena, condition.outer));
    const char *rest = condition.outer + strcspn(condition.outer, "/");
    const char *under = param != NULL ? policy_text(pass->old, param->under) : "";
    text_list bounds = {0};
    char *list = arena_format(arena, "%s", *under != '\0' ? under : "/");
    for (const char *bound; (bound = strsep(&list, "\n")) != NULL && *bound != '\0';) {
        if (holds_homes(bound) && rest[strspn(rest, "/*")] == '\0')
            return false;
        *APPEND(arena, bounds) = strcmp(bound, "/") == 0 ? "" : bound;
    }
    const char *descent = *rest == '\0' || has_prefix(rest, "/**/") ? "" : "/**";
    FOR_EACH(bound, bounds) {
        condition.outer = arena_format(arena, "%s%s%s", *bound, descent, rest);
        add_once(pass, condition);
    }
    return true;
}

bool condition_add(const struct pass *pass, struct condition condition)
{
    if (starts_from_unknown(pass->arena, pass->new, condition.inner))
        return false;
    if (starts_from_unknown(pass->arena, pass->new, condition.outer))
        return strcmp(condition.inner, "~") == 0 && add_for_each_bound(pass, condition);
    add_once(pass, condition);
    return true;
}
