/*
 * This file checks that the new side's `scratch`, `keep` and `draft` trees together fit in the old
 * tree that they lie in.
 */
#include <sys/param.h>

#include "compiler/review/diff/files/compare_paths.h"

struct size_use {
    const struct entry *old;
    uint64_t used;
    const struct entry *excess; /* the new tree that no longer fitted */
};

void sizes_open(struct path_comparer *comparer)
{
    comparer->size_uses = arena_alloc(comparer->pass->arena, comparer->pass->old->origins.count,
                                      sizeof(struct size_use));
}

bool is_sized(const struct hit *tree)
{
    return tree != NULL &&
           (kind_is_scratch(tree->entry->rule.kind) || kind_is_draft(tree->entry->rule.kind));
}

/* A `keep` with no size has no bound, but for a file, which its scratch space bounds. */
static uint64_t size_of(const struct entry *tree)
{
    return tree->rule.size != 0 ? tree->rule.size : UINT64_MAX - !!(tree->rule.flags & RULE_FILE);
}

/* A kept file with no size is bounded only as long as it stays that file. */
static bool outgrows_file(const struct hit *old, const struct hit *new)
{
    const struct entry *outer = old->entry;
    return (outer->rule.flags & RULE_FILE) && outer->rule.size == 0 &&
           (old->depth != new->depth || !(new->entry->rule.flags &RULE_FILE));
}

/* `write` has no quota, so anything fits in it; anywhere else, the tree itself is a gain. */
void sizes_count(struct path_comparer *comparer, const struct path_decision *old,
                 const struct path_decision *new)
{
    if (!is_sized(old->tree) || !is_sized(new->tree) || !(RIGHT_SPACE & new->rights) ||
        new->tree->depth != comparer->sample->depth)
        return;
    struct entry *inner = new->tree->entry;
    const struct entry *outer = old->tree->entry;
    if (size_of(outer) == UINT64_MAX ||
        (inner->rule.kind == PATH_KEEP && outer->rule.kind != PATH_KEEP))
        return; /* anything fits; or the `keep` is a gain in itself */
    if (inner->counted_in == outer || home_is_unusual(comparer->sample) ||
        (!comparer->apart && !inner->changed))
        return;

    /* A wildcard's size is for each of its matches, of which there may be any number. */
    struct size_use *room = &comparer->size_uses[outer->rule.origin];
    const bool same_path = old->tree->depth == new->tree->depth;
    const bool separate = same_path && outer->pattern.count > 0;
    const uint64_t used = separate ? 0 : room->used;
    room->old = outer;
    if (size_of(inner) > size_of(outer) - used || (inner->pattern.count > 0 && !same_path) ||
        outgrows_file(old->tree, new->tree)) {
        room->excess = room->excess != NULL ? room->excess : inner;
    } else if (comparer->apart) {
        room->used = MAX(room->used, used + size_of(inner));
        inner->counted_in = inner->pattern.count == 0 ? outer : NULL;
    }
}

void sizes_close(struct path_comparer *comparer)
{
    struct pass *pass = comparer->pass;
    for (size_t i = 0; i < pass->old->origins.count; i++) {
        const struct size_use *room = &comparer->size_uses[i];
        if (room->excess != NULL)
            pass_loosened(pass,
                          arena_format(pass->arena, "the space in %s",
                                       policy_text(pass->old, room->old->rule.path)),
                          room->old->rule.origin, room->excess->rule.origin);
    }
}
