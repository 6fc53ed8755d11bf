/*
 * `ambit compile --within` may prove a policy within its boundary only for launches at which one
 * path does not lie in another. This file checks those conditions on the host. The planner calls it
 * with the caller's right to read files, and `ambit` with its user's.
 */
#include "enforcer/services/plan/conditions.h"

#include <string.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/bundle/rules.h"
#include "enforcer/services/plan/pool.h"

static const char *after_name(const char *path)
{
    path += strcspn(path, "/");
    return path + (*path == '/');
}

static bool first_names_match(const char *path, const char *pattern)
{
    const size_t size = strcspn(path, "/");
    const size_t length = strcspn(pattern, "/");
    const size_t head = strcspn(pattern, "/*");
    if (head == length)
        return size == length && memcmp(path, pattern, size) == 0;
    const size_t tail = length - head - 1;
    return size >= head + tail && memcmp(path, pattern, head) == 0 &&
           memcmp(path + size - tail, pattern + head + 1, tail) == 0;
}

/* Whether `path` lies beneath a match of `pattern`, or with `or_at` is one. Both are relative. */
static bool lies_in_pattern(const char *path, const char *pattern, bool or_at)
{
    for (; *pattern != '\0'; path = after_name(path)) {
        const bool descends = strncmp(pattern, "**/", 3) == 0;
        if (descends && lies_in_pattern(path, pattern + 3, or_at))
            return true;
        if (*path == '\0' || (!descends && !first_names_match(path, pattern)))
            return false;
        if (!descends)
            pattern = after_name(pattern);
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
