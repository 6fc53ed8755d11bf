/*
 * This file matches the path of a draft's change against the `protect` and `hide` patterns. The
 * clean-up and `ambit explain` call it, with the caller's rights over files.
 */
#include "enforcer/services/plan/protected_changes.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "enforcer/services/plan/git/older_modules.h"
#include "enforcer/services/plan/pattern.h"

static bool is_any_depth(const char *pattern)
{
    return strncmp(pattern, "**", 2) == 0 && strchr("/", pattern[2]) != NULL;
}

/*
 * Returns "" if `path` is or lies in a match; what is left of the pattern if `path` is one of a
 * match's named parents; and NULL otherwise.
 */
static const char *match(const char *pattern, const char *path)
{
    while (*pattern != '\0' && *path != '\0' && !is_any_depth(pattern)) {
        if (!pattern_matches_first_name(pattern, path))
            return NULL;
        pattern = after_first_name(pattern);
        path = after_first_name(path);
    }
    if (*pattern == '\0' || *path == '\0')
        return pattern;
    const char *shortest = NULL;
    for (; *path != '\0'; path = after_first_name(path)) {
        const char *left = match(after_first_name(pattern), path);
        if (left != NULL && (shortest == NULL || left > shortest))
            shortest = left;
    }
    return shortest;
}

static const char *match_pattern(const struct protected_pattern *pattern, const char *path)
{
    if (!path_within(path, pattern->root))
        return path_within(pattern->root, path) ? "/" : NULL;
    const char *relative = path + strlen(pattern->root);
    return match(pattern->rest, relative + (*relative == '/'));
}

/* Where a link stands for one of the pattern's directories, the rest applies at its target too. */
static void follow_links(struct protected_changes *protections, struct protected_pattern pattern)
{
    const char *previous = "";
    FOR_EACH(grant, protections->view->grants) {
        if (!S_ISLNK(grant->mode) || strcmp(grant->path, previous) == 0)
            continue;
        previous = grant->path;
        const char *left = match_pattern(&pattern, grant->path);
        if (left == NULL || *left == '\0' || *left == '/' || left == pattern.rest)
            continue;
        const char *target = realpath(grant->path, NULL);
        if (target != NULL)
            *PUSH(protections->patterns) =
                (struct protected_pattern){pattern.origin, target, left, pattern.only_leading_away};
    }
}

static void add_pattern(struct protected_changes *protections, origin_id origin, const char *path)
{
    struct protected_pattern pattern = {origin, "/", path + 1, false};
    if (path[0] != '/') /* for those, `roots_start` would write to the plan's pool */
        pattern.root = roots_start(&protections->view->roots, path, &pattern.rest).path;
    pattern.only_leading_away =
        strstr(path, "/**/") != NULL && strcmp(strrchr(path, '/'), "/@") == 0;
    if (pattern.only_leading_away)
        pattern.rest = format_text("%.*s*", (int)strlen(pattern.rest) - 1, pattern.rest);
    *PUSH(protections->patterns) = pattern;
}

struct protected_changes protected_changes_make(const struct view *view)
{
    const struct policy *policy = &view->roots.launch->bundle.policy;
    struct protected_changes protections = {.view = view};
    FOR_EACH(rule, policy->paths) {
        const char *path = policy_text(policy, rule->path);
        if (rule->kind == PATH_PROTECT || rule->kind == PATH_HIDE)
            add_pattern(&protections, rule->origin, path);
        for (size_t i = 0; rule->kind == PATH_CHECKOUT && checkout_protections[i] != NULL; i++)
            add_pattern(&protections, rule->origin,
                        format_text("%s/%s", path, checkout_protections[i]));
    }
    for (size_t i = 0; i < protections.patterns.count; i++)
        follow_links(&protections, protections.patterns.items[i]);
    return protections;
}

static char *cite(const struct protected_changes *protections, origin_id origin)
{
    char rule[512];
    if (origin == ORIGIN_BASELINE)
        return format_text("the protection of the run's own files");
    return format_text("%s", policy_cite(&protections->view->roots.launch->bundle.policy, origin,
                                         rule, sizeof(rule)));
}

char *protected_changes_rule(const struct protected_changes *protections, const char *path,
                             bool diverts, bool leads_away)
{
    const struct path_verdict verdict = match_path(&protections->view->grants, path);
    const struct grant *cover = verdict.hide != NULL ? verdict.hide : verdict.protect;
    if (cover != NULL)
        return cite(protections, cover->entry.origin);
    FOR_EACH(pattern, protections->patterns) {
        const char *left = match_pattern(pattern, path);
        if (left != NULL && (*left == '\0' ? leads_away || !pattern->only_leading_away : diverts))
            return cite(protections, pattern->origin);
    }
    return NULL;
}
