/*
 * Against a boundary, some gains show only where the home directory or a parameter lies in an odd
 * place. This file recognises those, and turns each into a condition that the planner checks, so
 * that such a launch is refused instead of the policy.
 */
#include <string.h>

#include "compiler/review/diff/files/compare_paths.h"

static const struct placement *home_of(const struct path_sample *sample)
{
    for (size_t i = 0; i < sample->placed_count; i++)
        if (sample->placed[i].root == ROOT_HOME)
            return &sample->placed[i];
    return NULL;
}

static const char *path_of(const struct path_comparer *comparer, const struct entry *entry,
                           const char *wildcard)
{
    const char *path =
        arena_format(comparer->pass->arena, "%s%s%s",
                     comparer->sample->index.roots[entry->root].name, entry->directory, wildcard);
    return *path != '\0' ? path : "/";
}

static bool require(const struct path_comparer *comparer, struct condition condition,
                    const struct hit *cause)
{
    char rule[512];
    const struct pass *pass = comparer->pass;
    condition.rule = arena_format(
        pass->arena, "%s", policy_cite(pass->old, cause->entry->rule.origin, rule, sizeof(rule)));
    return condition_add(pass, condition);
}

static bool keep_home_from(const struct path_comparer *comparer, const char *outer,
                           const struct hit *cause)
{
    return require(comparer, (struct condition){.inner = "~", .outer = outer}, cause);
}

/* Whether the rule is on the home directory or above it, and does not say so with `~`. */
static bool holds_home(const struct path_sample *sample, const struct hit *hit)
{
    return hit->entry->root != ROOT_HOME && hit->depth <= home_of(sample)->depth;
}

static bool is_among_homes(const struct path_sample *sample)
{
    return strcmp(sample->names[0], "home") == 0 || strcmp(sample->names[0], "root") == 0;
}

/* A rule that starts from `/home` or `/root` means to name a home directory. */
static bool names_homes(const struct path_sample *sample, const struct hit *hit)
{
    return hit->entry->root == ROOT_ABSOLUTE && (hit->depth == 0 || is_among_homes(sample));
}

/* Whether the home directory lies within a bound of a parameter, where homes are not usually. */
static bool home_is_in_bound(const struct path_sample *sample, const struct root *root)
{
    FOR_EACH(bound, root->bounds) {
        bool within = bound->root == ROOT_ABSOLUTE && bound->names.count > 0 &&
                      bound->names.count <= home_of(sample)->depth && !is_among_homes(sample);
        for (size_t i = 0; within && i < bound->names.count; i++)
            within = strcmp(bound->names.items[i], sample->names[i]) == 0;
        if (within)
            return true;
    }
    return false;
}

/* How many names of the sample the rule spells before its first wildcard. */
static size_t literal_depth(const struct hit *hit)
{
    return hit->entry->deep ? 0 : hit->depth - hit->entry->pattern.count;
}

/* The condition that one rule's path does not lie in the other's. */
static struct condition kept_out(const struct path_comparer *comparer, const struct hit *inner,
                                 const struct hit *outer)
{
    return (struct condition){.inner = path_of(comparer, inner->entry, ""),
                              .outer = path_of(comparer, outer->entry, outer->entry->wildcard)};
}

/* The denial is under `~`, and the policy's tree is not. */
static bool rule_out_in_home(const struct path_comparer *comparer, const struct hit *denial,
                             const struct hit *tree)
{
    const struct path_sample *sample = comparer->sample;
    const struct entry *entry = tree->entry;
    if (holds_home(sample, tree))
        return !names_homes(sample, tree) &&
               keep_home_from(comparer, path_of(comparer, entry, entry->wildcard), denial);
    if (!home_is_in_bound(sample, &sample->index.roots[entry->root]))
        return false;
    if (literal_depth(tree) >= denial->depth)
        return require(comparer, kept_out(comparer, tree, denial), denial);
    return literal_depth(denial) >= tree->depth &&
           require(comparer, kept_out(comparer, denial, tree), denial);
}

/* A policy must repeat a boundary's denial, unless only an odd home directory brings it into play.
 */
static bool rule_out_denial(const struct path_comparer *comparer, const struct hit *denial,
                            const struct hit *tree)
{
    const struct path_sample *sample = comparer->sample;
    const struct entry *entry = denial->entry;
    if (entry->root == ROOT_HOME)
        return rule_out_in_home(comparer, denial, tree);
    if (tree->entry->root != ROOT_HOME)
        return false;
    if (holds_home(sample, denial))
        return keep_home_from(comparer, path_of(comparer, entry, entry->wildcard), denial);
    const struct root *root = &sample->index.roots[entry->root];
    return starts_from_unknown(comparer->pass->arena, comparer->pass->new, root->name) &&
           home_is_in_bound(sample, root) && keep_home_from(comparer, root->name, denial);
}

/* The boundary's own tree is narrower than the policy's, and lies in it only at this launch. */
static bool rule_out_tree(const struct path_comparer *comparer, const struct hit *inner,
                          const struct hit *outer)
{
    if (outer->entry->root < FIRST_PARAM || inner->entry->root == outer->entry->root ||
        literal_depth(inner) <= outer->depth)
        return false;
    struct condition condition = kept_out(comparer, inner, outer);
    condition.may_be_equal = true;
    return require(comparer, condition, inner);
}

bool launch_is_ruled_out(const struct path_comparer *comparer, const struct path_decision *old,
                         const struct path_decision *new)
{
    if (comparer->pass->conditions == NULL || comparer->apart)
        return false;
    const struct hit *const denials[] = {old->hide, old->protect, old->deny_run};
    bool ruled_out = false;
    for (size_t i = 0; i < COUNT_OF(denials) && !ruled_out; i++)
        ruled_out = denials[i] != NULL && denials[i]->entry->changed &&
                    rule_out_denial(comparer, denials[i], new->tree);
    ruled_out = ruled_out || (old->tree != NULL && old->tree->entry->changed &&
                              rule_out_tree(comparer, old->tree, new->tree));
    /* The search must not take this place for one like any other, where nothing is gained. */
    comparer->sample->disturbed |= ruled_out;
    return ruled_out;
}
