/*
 * This file chooses the paths to compare. Verdicts change only at the index's points, so with the
 * roots apart those are enough.
 *
 * At a launch the roots may also lie within one another. A gain then comes from one new grant and
 * one old obstacle, and stays if every other root is moved aside. So it is enough to let two roots
 * meet, in each way that their bounds permit: at each point, another root is placed on every
 * directory above it, on it and just beneath it, and that root's own points are followed from
 * there.
 */
#include <string.h>

#include "compiler/review/diff/files/compare_paths.h"

/* A root was followed beneath a path of this class, and no other root's rule got in the way. */
struct followed {
    size_t root;
    size_t first; /* the root that was placed first */
    uint64_t class;
    const struct entry *sized_tree; /* the old side's there, or NULL; each has a size of its own */
};

struct search {
    struct path_comparer comparer;
    struct path_sample *sample;
    size_t most_roots; /* beside `/`: two at a bound, one at an absolute rule */
    TABLE(struct followed) followed;
};

typedef void visitor(struct search *search, const struct node *node);

static void visit_beneath(struct search *search, const struct node *node, visitor *visit)
{
    struct path_sample *sample = search->sample;
    for (size_t i = 0; i < node->children.count && sample->steps <= MOST_STEPS; i++) {
        const struct node *child = node->children.items[i];
        sample->names[sample->depth++] = child->name;
        if (child->is_point)
            visit(search, child);
        visit_beneath(search, child, visit);
        sample->depth--;
    }
}

static void place(struct path_sample *sample, size_t root, size_t depth)
{
    sample->placed[sample->placed_count++] = (struct placement){root, depth};
}

static const struct placement *placement_of(const struct path_sample *sample, size_t root)
{
    for (size_t i = 0; i < sample->placed_count; i++)
        if (sample->placed[i].root == root)
            return &sample->placed[i];
    return NULL;
}

static void compare_point(struct search *search, const struct node *node)
{
    (void)node;
    compare_with_wildcards(&search->comparer);
}

/* Gives the root a directory of its own, within its first bound. */
static void place_apart(struct path_sample *sample, size_t root)
{
    const struct bound *bound = sample->index.roots[root].bounds.items;
    if (root == ROOT_HOME)
        sample->names[sample->depth++] = "home";
    if (bound != NULL && bound->root == ROOT_HOME)
        place_apart(sample, ROOT_HOME);
    for (size_t i = 0; bound != NULL && i < bound->names.count; i++)
        sample->names[sample->depth++] = bound->names.items[i];
    sample->names[sample->depth++] = sample->index.other;
    place(sample, root, sample->depth);
}

static void search_apart(struct search *search)
{
    struct path_sample *sample = search->sample;
    for (size_t root = 0; root < sample->index.root_count; root++) {
        if (root != ROOT_ABSOLUTE)
            place_apart(sample, root);
        compare_with_wildcards(&search->comparer);
        visit_beneath(search, &sample->index.roots[root].top, compare_point);
        sample->depth = 0;
        sample->placed_count = 1;
    }
}

static bool is_within(const struct path_sample *sample, size_t depth, const struct bound *bound)
{
    const struct placement *start = placement_of(sample, bound->root);
    if (start == NULL || start->depth + bound->names.count > depth)
        return false;
    for (size_t i = 0; i < bound->names.count; i++)
        if (strcmp(sample->names[start->depth + i], bound->names.items[i]) != 0)
            return false;
    return true;
}

static bool may_lie_at(const struct path_sample *sample, size_t root, size_t depth)
{
    const struct root *known = &sample->index.roots[root];
    FOR_EACH(bound, known->bounds)
        if (is_within(sample, depth, bound))
            return true;
    return known->bounds.count == 0 && (root != ROOT_HOME || depth > 0);
}

/* The home directory does not count where it only carries a parameter's bound. */
static bool has_room(const struct search *search, bool in_home)
{
    const bool carried = in_home && placement_of(search->sample, ROOT_HOME) != NULL;
    return search->sample->placed_count - 1 - carried < search->most_roots;
}

static uint64_t describe_hit(const struct path_sample *sample, const struct hit *hit)
{
    return hit == NULL
               ? 0
               : 1 | (hit->depth == sample->depth) << 1 | (hit->entry->rule.flags != 0) << 2;
}

/*
 * Packs all that the rules above a path pass on to the verdicts beneath it. Returns 0, which is no
 * class, if another root's changed `**` reaches there.
 */
static uint64_t class_of(struct path_sample *sample)
{
    sample_find_rules(sample);
    for (size_t i = 0; i < sample->open_count; i++)
        if (sample->open[i].entry->changed && sample->open[i].entry->deep &&
            sample->open[i].entry->root != sample->placed[sample->placed_count - 1].root)
            return 0;
    uint64_t class = sample->placed_count << 2 | home_is_unusual(sample) << 1 | sample->mixed;
    for (enum side side = OLD; side < SIDES; side++) {
        const struct path_decision decision = sample_decide(sample, side, false);
        const struct hit *hits[] = {decision.tree, decision.protect, decision.write};
        for (size_t i = 0; i < COUNT_OF(hits); i++)
            class = class << 3 | describe_hit(sample, hits[i]);
        class = class << 5 | (decision.tree != NULL ? decision.tree->entry->rule.kind : 0);
        class = class << 2 |
                (decision.code == NULL ? 0 : 1 + (decision.code->entry->rule.kind == PATH_RUN));
        class = class << 2 | (decision.hide != NULL) << 1 | (decision.deny_run != NULL);
        class = class << RIGHT_BITS | decision.rights;
    }
    return class;
}

static void explore(struct search *search, const struct node *node);

/* To a root beneath them, many paths are alike. One search for each class keeps this linear. */
static void follow_once(struct search *search, size_t root)
{
    struct path_sample *sample = search->sample;
    const uint64_t class = class_of(sample);
    const struct hit *tree = sample_decide(sample, OLD, false).tree;
    const struct followed now = {root, sample->placed[1].root, class,
                                 is_sized(tree) ? tree->entry : NULL};
    if (sample->impossible)
        return;
    FOR_EACH(known, search->followed)
        if (known->root == root && known->first == now.first && known->class == class &&
            known->sized_tree == now.sized_tree)
            return;
    sample->watched = sample->placed_count - 1;
    sample->disturbed = false;
    visit_beneath(search, &sample->index.roots[root].top, explore);
    if (!sample->disturbed && class != 0)
        *APPEND(search->comparer.pass->arena, search->followed) = now;
    sample->watched = 0;
}

static void try_placement(struct search *search, size_t root, size_t depth)
{
    struct path_sample *sample = search->sample;
    if (!may_lie_at(sample, root, depth))
        return;
    place(sample, root, depth);
    explore(search, NULL);
    const struct node *node = &sample->index.roots[root].top;
    for (size_t i = depth; node != NULL && i < sample->depth; i++)
        node = node_child(node, sample->names[i]);
    /* One search stands for its class only if no root can yet be placed above this one. */
    const bool is_last = !has_room(search, root != ROOT_HOME && sample->index.in_home);
    if (node != NULL && node->children.count > 0) {
        if (depth == sample->depth && is_last && sample->watched == 0)
            follow_once(search, root);
        else
            visit_beneath(search, node, explore);
    }
    sample->placed_count--;
}

static void explore(struct search *search, const struct node *node)
{
    struct path_sample *sample = search->sample;
    if (sample->placed_count == 1)
        search->most_roots = node->is_bound ? 2 : 1;
    else
        compare_with_wildcards(&search->comparer);
    if (!has_room(search, sample->index.in_home))
        return;
    for (size_t root = ROOT_HOME; root < sample->index.root_count && sample->steps++ <= MOST_STEPS;
         root++) {
        if (placement_of(sample, root) != NULL ||
            !has_room(search, sample->index.roots[root].in_home))
            continue;
        for (size_t depth = 0; depth <= sample->depth; depth++)
            try_placement(search, root, depth);
        sample->names[sample->depth++] = sample->index.other;
        try_placement(search, root, sample->depth);
        sample->depth--;
    }
}

static void give_up(struct pass *pass, const char *why)
{
    pass_add(pass, (struct finding){
                       .effect = EFFECT_UNPROVEN, .subject = "the rules on files", .note = why});
}

void compare_files(struct pass *pass)
{
    struct path_sample *sample = sample_open(pass);
    if (!sample->index.changed && (policy_setting(pass->old, SETTING_RUN_ANY) != NULL ||
                                   policy_setting(pass->new, SETTING_RUN_ANY) == NULL))
        return;
    if (sample->index.other == NULL) {
        give_up(pass, "their paths are too unusual to compare");
        return;
    }
    struct search search = {.comparer = path_comparer_open(pass, sample), .sample = sample};
    search_apart(&search);
    search.comparer.apart = false;
    if (!pass->swapped) { /* a narrowing at an odd launch is of no interest */
        const struct node *top = &sample->index.roots[ROOT_ABSOLUTE].top;
        explore(&search, top);
        visit_beneath(&search, top, explore);
    }
    path_comparer_close(&search.comparer);
    if (sample->steps > MOST_STEPS)
        give_up(pass, "wildcards and parameters meet in too many ways to try");
}
