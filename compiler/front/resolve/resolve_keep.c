/* This file resolves `keep` rules, and settles how they meet the other rules on paths. */
#include "compiler/front/resolve/resolve_steps.h"

#include <string.h>

#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/front/values/path_syntax.h"
#include "enforcer/lib/base/system.h"

static const char *path_of(const struct resolver *resolver, const struct path_rule *rule)
{
    return policy_text(resolver->policy, rule->path);
}

/* What the host has at the path must not matter, and at first nothing is kept: the name decides. */
bool keep_complete(struct resolver *resolver, const struct item *item, struct path_rule *rule)
{
    const char *path = path_of(resolver, rule);
    const struct token *directory = item->options->given[OPTION_DIRECTORY];
    const bool is_root = strchr(path, '/') == NULL;
    const struct problem *problem = NULL;
    if (strchr(path, '*') != NULL)
        problem = problem_new(resolver->arena, "name each path, or keep their directory",
                              "`keep` takes no wildcard, since it never looks at the host's files");
    else if (strcmp(path, "/") == 0)
        problem =
            problem_new(resolver->arena, "name the directories in it", "the root cannot be kept");
    else if ((rule->flags & RULE_FILE) && directory != NULL)
        problem = problem_new(resolver->arena, "keep one of the two words",
                              "a path is either a `file` or a `directory`");
    else if ((rule->flags & RULE_FILE) && is_root)
        problem = problem_new(resolver->arena, "remove `file`", "`%s` is a directory", path);
    if (directory == NULL && !is_root && name_suggests_file(path_last_component(path)))
        rule->flags |= RULE_FILE;
    return !failed(resolver, item->word->span, problem);
}

/* The deepest tree on the path or above it. The rules are not sorted yet, and `keep` wins a tie. */
static const struct path_rule *tree_over(const struct resolver *resolver, const char *path)
{
    const struct path_rule *deepest = NULL;
    FOR_EACH(rule, resolver->policy->paths) {
        if (!kind_is_tree(rule->kind) || !path_within(path, path_of(resolver, rule)))
            continue;
        const size_t depth = deepest == NULL ? 0 : strlen(path_of(resolver, deepest));
        const size_t own = strlen(path_of(resolver, rule));
        if (deepest == NULL || own > depth ||
            (own == depth && rule->kind == PATH_KEEP &&
             (deepest->kind != PATH_KEEP || rule->size != 0)))
            deepest = rule;
    }
    return deepest;
}

static bool has_grant_within(const struct resolver *resolver, const char *path)
{
    FOR_EACH(rule, resolver->policy->paths)
        if (!kind_is_denial(rule->kind) && path_within(path_of(resolver, rule), path))
            return true;
    return false;
}

/* Code is allowed mount by mount, so the directory that the rule names is kept on its own. */
static void keep_code(struct resolver *resolver, struct path_rule code, struct path_rule keep)
{
    const char *path = path_of(resolver, &code);
    if (keep.size != 0 || strchr(path, '*') != NULL ||
        name_suggests_file(path_last_component(path)))
        report_conflict(resolver, code.origin, keep.origin,
                        keep.size != 0
                            ? "code is allowed in all of a `keep` with a size, or in none"
                            : "kept code is allowed by the directory",
                        keep.size != 0 ? "name the kept directory itself"
                                       : "name the directory that holds the program");
    else
        *APPEND(resolver->arena, resolver->policy->paths) =
            (struct path_rule){.origin = code.origin, .path = code.path, .kind = PATH_KEEP};
}

/* Toolchains lie in the home directory, so beneath `keep ~` such rules go on meaning the host's. */
static void settle_rule_beneath(struct resolver *resolver, struct path_rule rule)
{
    const char *path = path_of(resolver, &rule);
    const struct path_rule *keep = tree_over(resolver, path);
    if (keep == NULL || keep->kind != PATH_KEEP || strcmp(path_of(resolver, keep), path) == 0 ||
        strcmp(path_of(resolver, keep), "~") == 0)
        return;
    if (kind_is_code(rule.kind))
        keep_code(resolver, rule, *keep);
    else if (!has_grant_within(resolver, path))
        report_conflict(resolver, rule.origin, keep->origin,
                        "a denial covers the host's files, and these are kept ones",
                        "remove the rule, or put the host's own file there with `read`");
}

static bool keeps(const struct resolver *resolver, const char *path)
{
    const struct path_rule *tree = tree_over(resolver, path);
    return tree != NULL && tree->kind == PATH_KEEP && strcmp(path_of(resolver, tree), path) == 0;
}

/* A module only offers scratch space, as std/base does at `~`, so a policy may keep it instead. */
static void drop_offered_scratch(struct resolver *resolver)
{
    const struct policy *policy = resolver->policy;
    __typeof__(resolver->policy->paths) rest = {0};
    FOR_EACH(rule, policy->paths)
        if (rule->kind != PATH_SCRATCH || !origin_is_built_in(resolver->result, rule->origin) ||
            !keeps(resolver, path_of(resolver, rule)))
            *APPEND(resolver->arena, rest) = *rule;
    resolver->policy->paths = rest;
}

void keep_settle(struct resolver *resolver)
{
    const struct policy *policy = resolver->policy;
    bool has_keep = false;
    FOR_EACH(rule, policy->paths)
        has_keep |= rule->kind == PATH_KEEP;
    if (!has_keep)
        return;
    drop_offered_scratch(resolver);
    for (size_t i = 0, count = policy->paths.count; i < count; i++) {
        const uint32_t kind = policy->paths.items[i].kind;
        if (kind_is_code(kind) || kind_is_denial(kind))
            settle_rule_beneath(resolver, policy->paths.items[i]);
    }
}
