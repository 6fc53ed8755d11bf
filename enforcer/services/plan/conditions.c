/*
 * `ambit compile --within` may prove a policy within its boundary only for launches at which one
 * path does not lie in another. This file checks those conditions on the host. The planner calls it
 * with the caller's right to read files, and `ambit` with its user's.
 */
#include "enforcer/services/plan/conditions.h"

#include <string.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/bundle/rules.h"
#include "enforcer/services/plan/pattern.h"
#include "enforcer/services/plan/pool.h"

/* Whether `path` lies beneath a match of `pattern`, or with `or_at` is one. Both are relative. */
static bool lies_in_pattern(const char *path, const char *pattern, bool or_at)
{
    for (; *pattern != '\0'; path = after_first_name(path)) {
        const bool descends = strncmp(pattern, "**/", 3) == 0;
        if (descends && lies_in_pattern(path, pattern + 3, or_at))
            return true;
        if (*path == '\0' || (!descends && !pattern_matches_first_name(pattern, path)))
            return false;
        if (!descends)
            pattern = after_first_name(pattern);
    }
    return or_at || *path != '\0';
}

static void check_condition(const struct roots *roots, const struct launch_condition *condition)
{
    const struct policy *policy = &roots->launch->bundle.policy;
    const char *inner = policy_text(policy, condition->inner);
    const char *outer = policy_text(policy, condition->outer);

    /* The names before the first wildcard are resolved, and the rest is matched as text. */
    char *literal = pool_text(outer);
    char *star = strchr(literal, '*');
    char *slash = star != NULL ? memrchr(literal, '/', (size_t)(star - literal)) : NULL;
    if (slash != NULL)
        *slash = '\0';
    const char *top = roots_walk(roots, *literal != '\0' ? literal : "/").path;
    const char *path = roots_walk(roots, inner).path;
    if (!path_within(path, top))
        return;
    const char *rest = path + strlen(top);
    if (!lies_in_pattern(rest + (*rest == '/'), slash != NULL ? slash + 1 : "",
                         condition->kind == CONDITION_NOT_WITHIN))
        return;
    const char *rule = policy_text(policy, condition->rule);
    if (strcmp(inner, "~") == 0)
        fail("the home directory %s lies in %s, so the policy would get around its boundary's rule "
             "%s; set HOME to a directory elsewhere, or add that rule to the policy",
             path, outer, rule);
    fail("%s lies in %s at this launch, so the policy would get around its boundary's rule %s; "
         "give the parameter another directory, or add that rule to the policy",
         path, outer, rule);
}

void conditions_check(const struct roots *roots)
{
    FOR_EACH(condition, roots->launch->bundle.conditions)
        check_condition(roots, condition);
}
