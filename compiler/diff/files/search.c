/*
 * Chooses the paths to judge. Verdicts change only at the index's points, so with the roots apart
 * those are enough.
 *
 * At a launch the roots may also lie within one another. A gain then comes from one new grant and
 * one old obstacle, and stays if every other root is moved aside. So it is enough to let two roots
 * meet, in each way that their bounds permit: at each point, another root is placed on every
 * directory above it, on it and just beneath it, and that root's own points are followed from
 * there.
 */
#include <string.h>

#include "compiler/diff/files/judge.h"

/* A root was followed beneath a path of this class, and no other root's rule got in the way. */
struct lesson {
    size_t root;
    size_t first; /* the root that was placed first */
    uint64_t class;
};

struct search {
    struct judge judge;
    struct probe *probe;
    size_t most_roots; /* beside `/`: two at a bound, one at an absolute rule */
    TABLE(struct lesson) lessons;
};

typedef void visitor(struct search *search, const struct node *node);

static void visit_beneath(struct search *search, const struct node *node, visitor *visit)
{
    struct probe *probe = search->probe;
    for (size_t i = 0; i < node->children.count && probe->steps <= MOST_STEPS; i++) {
        const struct node *child = node->children.items[i];
        probe->names[probe->depth++] = child->name;
        if (child->is_point)
            visit(search, child);
        visit_beneath(search, child, visit);
        probe->depth--;
    }
}

static void place(struct probe *probe, size_t root, size_t depth)
{
    probe->placed[probe->placed_count++] = (struct placement){root, depth};
}

static const struct placement *placement_of(const struct probe *probe, size_t root)
{
    for (size_t i = 0; i < probe->placed_count; i++)
        if (probe->placed[i].root == root)
            return &probe->placed[i];
    return NULL;
}

static void judge_point(struct search *search, const struct node *node)
{
    (void)node;
    judge_with_wildcards(&search->judge);
}

/* Gives the root a directory of its own, within its first bound. */
static void place_apart(struct probe *probe, size_t root)
{
    const struct bound *bound = probe->index.roots[root].bounds.items;
    if (root == ROOT_HOME)
        probe->names[probe->depth++] = "home";
    if (bound != NULL && bound->root == ROOT_HOME)
        place_apart(probe, ROOT_HOME);
    for (size_t i = 0; bound != NULL && i < bound->names.count; i++)
        probe->names[probe->depth++] = bound->names.items[i];
    probe->names[probe->depth++] = probe->index.other;
    place(probe, root, probe->depth);
}

static void search_apart(struct search *search)
{
    struct probe *probe = search->probe;
    for (size_t root = 0; root < probe->index.root_count; root++) {
        if (root != ROOT_ABSOLUTE)
            place_apart(probe, root);
        judge_with_wildcards(&search->judge);
        visit_beneath(search, &probe->index.roots[root].top, judge_point);
        probe->depth = 0;
        probe->placed_count = 1;
    }
}

static bool is_within(const struct probe *probe, size_t depth, const struct bound *bound)
{
    const struct placement *start = placement_of(probe, bound->root);
    if (start == NULL || start->depth + bound->names.count > depth)
        return false;
    for (size_t i = 0; i < bound->names.count; i++)
        if (strcmp(probe->names[start->depth + i], bound->names.items[i]) != 0)
            return false;
    return true;
}

static bool may_lie_at(const struct probe *probe, size_t root, size_t depth)
{
    const struct root *known = &probe->index.roots[root];
    FOR_EACH(bound, known->bounds)
        if (is_within(probe, depth, bound))
            return true;
    return known->bounds.count == 0 && (root != ROOT_HOME || depth > 0);
}

/* The home directory does not count where it only carries a parameter's bound. */
static bool has_room(const struct search *search, bool in_home)
{
    const bool carried = in_home && placement_of(search->probe, ROOT_HOME) != NULL;
    return search->probe->placed_count - 1 - carried < search->most_roots;
}

static uint64_t describe_hit(const struct probe *probe, const struct hit *hit)
{
    return hit == NULL ? 0
                       : 1 | (hit->depth == probe->depth) << 1 | (hit->entry->rule.flags != 0) << 2;
}

/* All that the rules above a path pass on to the verdicts beneath it. 0 if that is more. */
static uint64_t class_of(struct probe *probe)
{
    probe_look(probe);
    for (size_t i = 0; i < probe->open_count; i++)
        if (probe->open[i].entry->changed && probe->open[i].entry->deep &&
            probe->open[i].entry->root != probe->placed[probe->placed_count - 1].root)
            return 0;
    uint64_t class = probe->placed_count << 2 | home_is_unusual(probe) << 1 | probe->mixed;
    for (enum side side = OLD; side < SIDES; side++) {
        const struct ruling ruling = probe_decide(probe, side, false);
        const struct hit *hits[] = {ruling.tree, ruling.protect, ruling.write};
        for (size_t i = 0; i < COUNT_OF(hits); i++)
            class = class << 3 | describe_hit(probe, hits[i]);
        class = class << 5 | (ruling.tree != NULL ? ruling.tree->entry->rule.kind : 0);
        class = class << 2 |
                (ruling.code == NULL ? 0 : 1 + (ruling.code->entry->rule.kind == PATH_RUN));
        class = class << 2 | (ruling.hide != NULL) << 1 | (ruling.deny_run != NULL);
        class = class << 9 | ruling.rights;
    }
    return class;
}

static void explore(struct search *search, const struct node *node);

/* Many paths are alike to a root beneath them. Following it once for each class keeps this linear.
 */
static void follow_once(struct search *search, size_t root)
{
    struct probe *probe = search->probe;
    const struct lesson lesson = {root, probe->placed[1].root, class_of(probe)};
    if (probe->impossible)
        return;
    FOR_EACH(known, search->lessons)
        if (known->root == root && known->first == lesson.first && known->class == lesson.class)
            return;
    probe->watched = probe->placed_count - 1;
    probe->disturbed = false;
    visit_beneath(search, &probe->index.roots[root].top, explore);
    if (!probe->disturbed && lesson.class != 0)
        *APPEND(search->judge.pass->arena, search->lessons) = lesson;
    probe->watched = 0;
}

static void try_placement(struct search *search, size_t root, size_t depth)
{
    struct probe *probe = search->probe;
    if (!may_lie_at(probe, root, depth))
        return;
    place(probe, root, depth);
    explore(search, NULL);
    const struct node *node = &probe->index.roots[root].top;
    for (size_t i = depth; node != NULL && i < probe->depth; i++)
        node = node_child(node, probe->names[i]);
    /* A lesson holds only if no root can yet be placed above this one. */
    const bool is_last = !has_room(search, root != ROOT_HOME && probe->index.in_home);
    if (node != NULL && node->children.count > 0) {
        if (depth == probe->depth && is_last && probe->watched == 0)
            follow_once(search, root);
        else
            visit_beneath(search, node, explore);
    }
    probe->placed_count--;
}

static void explore(struct search *search, const struct node *node)
{
    struct probe *probe = search->probe;
    if (probe->placed_count == 1)
        search->most_roots = node->is_bound ? 2 : 1;
    else
        judge_with_wildcards(&search->judge);
    if (!has_room(search, probe->index.in_home))
        return;
    for (size_t root = ROOT_HOME; root < probe->index.root_count && probe->steps++ <= MOST_STEPS;
         root++) {
        if (placement_of(probe, root) != NULL ||
            !has_room(search, probe->index.roots[root].in_home))
            continue;
        for (size_t depth = 0; depth <= probe->depth; depth++)
            try_placement(search, root, depth);
        probe->names[probe->depth++] = probe->index.other;
        try_placement(search, root, probe->depth);
        probe->depth--;
    }
}

static void give_up(struct pass *pass, const char *why)
{
    pass_add(pass, (struct finding){
                       .effect = EFFECT_UNPROVEN, .subject = "the rules on files", .note = why});
}

void compare_files(struct pass *pass)
{
    struct probe *probe = probe_open(pass);
    if (!probe->index.changed && (policy_setting(pass->old, SETTING_RUN_ANY) != NULL ||
                                  policy_setting(pass->new, SETTING_RUN_ANY) == NULL))
        return;
    if (probe->index.other == NULL) {
        give_up(pass, "their paths are too unusual to compare");
        return;
    }
    struct search search = {.judge = judge_open(pass, probe), .probe = probe};
    search_apart(&search);
    search.judge.apart = false;
    if (!pass->swapped) { /* a narrowing at an odd launch is of no interest */
        const struct node *top = &probe->index.roots[ROOT_ABSOLUTE].top;
        explore(&search, top);
        visit_beneath(&search, top, explore);
    }
    judge_close(&search.judge);
    if (probe->steps > MOST_STEPS)
        give_up(pass, "wildcards and parameters meet in too many ways to try");
}
