/* The new side's `scratch` and `draft` trees must together fit in the old tree that they lie in. */
#include <sys/param.h>

#include "compiler/diff/files/judge.h"

struct room {
    const struct entry *old;
    uint64_t used;
    const struct entry *excess; /* the new tree that no longer fitted */
};

void sizes_open(struct judge *judge)
{
    judge->rooms =
        arena_alloc(judge->pass->arena, judge->pass->old->origins.count, sizeof(struct room));
}

static bool is_sized(const struct hit *tree)
{
    return tree != NULL &&
           (tree->entry->rule.kind == PATH_SCRATCH || tree->entry->rule.kind == PATH_DRAFT);
}

/* `write` has no quota, so anything fits in it; anywhere else, the tree itself is a gain. */
void sizes_count(struct judge *judge, const struct ruling *old, const struct ruling *new)
{
    if (!is_sized(old->tree) || !is_sized(new->tree) || !(RIGHT_SPACE & new->rights) ||
        new->tree->depth != judge->probe->depth)
        return;
    struct entry *inner = new->tree->entry;
    const struct entry *outer = old->tree->entry;
    if (inner->counted_in == outer || home_is_unusual(judge->probe) ||
        (!judge->apart && !inner->changed))
        return;

    /* A wildcard's size is for each of its matches, of which there may be any number. */
    struct room *room = &judge->rooms[outer->rule.origin];
    const bool same_path = old->tree->depth == new->tree->depth;
    const bool separate = same_path && outer->pattern.count > 0;
    const uint64_t used = separate ? 0 : room->used;
    room->old = outer;
    if (inner->rule.size > outer->rule.size - used || (inner->pattern.count > 0 && !same_path)) {
        room->excess = room->excess != NULL ? room->excess : inner;
    } else if (judge->apart) {
        room->used = MAX(room->used, used + inner->rule.size);
        inner->counted_in = inner->pattern.count == 0 ? outer : NULL;
    }
}

void sizes_close(struct judge *judge)
{
    struct pass *pass = judge->pass;
    for (size_t i = 0; i < pass->old->origins.count; i++) {
        const struct room *room = &judge->rooms[i];
        if (room->excess != NULL)
            pass_loosened(pass,
                          arena_format(pass->arena, "the space in %s",
                                       policy_text(pass->old, room->old->rule.path)),
                          room->old->rule.origin, room->excess->rule.origin);
    }
}
