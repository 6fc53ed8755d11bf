/*
 * This file makes one search path of all `path` rules. Each rule's own order holds. Where that
 * leaves a choice, the spelling decides and never the place of a rule: paths in a parameter come
 * first, then those in the home directory, then the rest, each group in byte order.
 */
#include "compiler/front/resolve/resolve_steps.h"

#include <string.h>

enum {
    MOST_MERGED = 256 /* directories; merging compares each with all the others */
};

static const char *head_of(const struct resolver *resolver, const struct search_list *list)
{
    return policy_text(resolver->policy, list->directories.items[list->taken].path);
}

static bool is_done(const struct search_list *list)
{
    return list->taken == list->directories.count;
}

static bool comes_before(const char *a, const char *b)
{
    static const char starts[] = "$~/";
    return a[0] == b[0] ? strcmp(a, b) < 0 : strchr(starts, a[0]) < strchr(starts, b[0]);
}

/* Where another rule lists this rule's next directory behind one that is still to come, or NULL. */
static const struct search_dir *held_back_by(const struct resolver *resolver,
                                             const struct search_list *own)
{
    const char *path = head_of(resolver, own);
    FOR_EACH(list, resolver->searches) {
        if (is_done(list) || strcmp(head_of(resolver, list), path) == 0)
            continue;
        for (size_t i = list->taken; i < list->directories.count; i++)
            if (strcmp(policy_text(resolver->policy, list->directories.items[i].path), path) == 0)
                return &list->directories.items[i];
    }
    return NULL;
}

/* The rule whose next directory is the search path's next, or NULL if no rule may go on. */
static const struct search_list *choose(const struct resolver *resolver)
{
    const struct search_list *best = NULL;
    FOR_EACH(list, resolver->searches)
        if (!is_done(list) &&
            (best == NULL || comes_before(head_of(resolver, list), head_of(resolver, best))) &&
            held_back_by(resolver, list) == NULL)
            best = list;
    return best;
}

void merge_search(struct resolver *resolver)
{
    size_t total = 0;
    FOR_EACH(list, resolver->searches) {
        total += list->directories.count;
        if (total > MOST_MERGED && list != resolver->searches.items) {
            ERROR_AT(resolver->diagnostics, list->rule->span, "list them in one rule",
                     "several `path` rules may have at most %d directories together", MOST_MERGED);
            return;
        }
    }
    for (const struct search_list *next; (next = choose(resolver)) != NULL;) {
        const char *path = head_of(resolver, next);
        *APPEND(resolver->arena, resolver->policy->search) = next->directories.items[next->taken];
        FOR_EACH(list, resolver->searches)
            if (!is_done(list) && strcmp(head_of(resolver, list), path) == 0)
                ((struct search_list *)list)->taken++;
    }
    FOR_EACH(list, resolver->searches) {
        if (is_done(list))
            continue;
        report_conflict(resolver, list->directories.items[list->taken].origin,
                        held_back_by(resolver, list)->origin,
                        "the `path` rules ask for opposite orders",
                        "list the directories in the same order in each rule");
        return;
    }
}
