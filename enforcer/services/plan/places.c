/*
 * This file moves a view's grants to their places, and refuses places that collide. The planner
 * calls it with the caller's right to read files, and `ambit` with its user's.
 *
 * Grants from the image, from each `at` and from the rest of the host come to lie among each other.
 * No rule may reach from one of these groups into another, as `run /tmp` would into a workspace
 * that lies there. So the top of each tree starts afresh, with copies of the rules that lie above
 * it on the host.
 */
#include "enforcer/services/plan/places.h"

#include <stdlib.h>
#include <string.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/plan/backing.h"
#include "enforcer/services/plan/pool.h"

static const char *pooled_place(const struct roots *roots, const char *path)
{
    FREEING char *const place = roots_place(roots, path);
    return pool_text(place);
}

/* The group of a moved grant. NULL stands for the host's files that keep their names. */
static const struct move *move_of(const struct view *view, const struct grant *grant)
{
    return grant->source == NULL ? NULL : roots_move(&view->roots, grant->source);
}

static struct path_verdict verdict_above(const struct grants *grants, const char *path)
{
    return strcmp(path, "/") == 0 ? (struct path_verdict){0} : match_path(grants, parent_of(path));
}

static void check_source(const struct view *view, const struct move *move)
{
    const struct policy *policy = &view->roots.launch->bundle.policy;
    const struct path_verdict above = verdict_above(&view->grants, move->source);
    char rule[512];
    if (shows_host(&above))
        fail_rule(policy, move->origin,
                  "%s lies in %s, which %s shows, and a path can appear only once; keep the two "
                  "apart, or remove the `at`",
                  move->source, above.tree->path,
                  policy_cite(policy, above.tree->entry.origin, rule, sizeof(rule)));
    if (path_within(view->roots.home.path, move->source))
        fail_rule(policy, move->origin,
                  "%s holds the home directory, which keeps its name; name a directory beneath it",
                  move->source);
    FOR_EACH(other, view->roots.moves)
        if (other < move && strcmp(other->source, move->source) == 0)
            fail_rule(policy, move->origin,
                      "%s is also the path of %s, and can appear only once; give the two rules "
                      "different paths",
                      move->source, policy_cite(policy, other->origin, rule, sizeof(rule)));
    FOR_EACH(grant, view->grants)
        if (path_within(grant->path, move->source) && grant->entry.origin == ORIGIN_BASELINE &&
            kind_info(grant->entry.kind)->backing != BACKING_NONE)
            fail_rule(policy, move->origin,
                      "%s would move too, but every sandbox has it under that name; name a "
                      "narrower path",
                      grant->path);
    FOR_EACH(tree, view->git.work_trees)
        if (path_within(tree->path, move->source) ||
            (tree->git_directory != NULL && (path_within(tree->git_directory, move->source) ||
                                             path_within(move->source, tree->git_directory))))
            fail_rule(policy, move->origin,
                      "it would move the checkout %s, but git records absolute paths; remove the "
                      "`at`",
                      tree->path);
}

/* Whether a grant of this kind shows files at its path, whatever lies above it. */
static bool always_shows(uint32_t kind)
{
    return kind_is_tree(kind) || kind_info(kind)->role == ROLE_NODE;
}

static void add_inherited(grant_list *moved, const struct view *view, const struct grant *tree,
                          const struct grant *at_place)
{
    const struct path_verdict above = verdict_above(&view->grants, tree->path);
    if (shows_host(&above) ||
        (kind_is_code(tree->entry.kind) && match_path(&view->grants, tree->path).tree != tree))
        return;
    const struct grant *const inherited[] = {above.run,      above.plain_run, above.load,
                                             above.deny_run, above.protect,   above.hide};
    struct grant copy = *at_place;
    copy.entry = (struct mount_entry){.kind = KIND_FRESH_START};
    *PUSH(*moved) = copy;
    for (size_t i = 0; i < COUNT_OF(inherited); i++) {
        if (inherited[i] == NULL)
            continue;
        copy.entry = inherited[i]->entry;
        *PUSH(*moved) = copy;
    }
}

static struct grants move_grants(const struct view *view)
{
    grant_list moved = {0};
    FOR_EACH(grant, view->grants) {
        if (grant->entry.kind == KIND_FRESH_START)
            continue;
        struct grant at_place = *grant;
        if (roots_move(&view->roots, grant->path) != NULL) {
            at_place.source = grant->path;
            at_place.path = pooled_place(&view->roots, grant->path);
        }
        *PUSH(moved) = at_place;
        if (always_shows(grant->entry.kind) || kind_is_code(grant->entry.kind))
            add_inherited(&moved, view, grant, &at_place);
    }
    struct grant *items = pool_copy(moved.items, moved.count * sizeof(*items));
    qsort(items, moved.count, sizeof(*items), grant_compare);
    free(moved.items);
    return (struct grants){items, moved.count, view->grants.run_any};
}

static _Noreturn void refuse(const struct view *inside, const struct grant *grant,
                             const struct grant *other, const char *relation)
{
    const struct policy *policy = &inside->roots.launch->bundle.policy;
    const struct move *own = move_of(inside, grant);
    const struct move *others = move_of(inside, other);
    const bool has_at = (own != NULL && !own->is_image) || (others != NULL && !others->is_image);
    char rule[512];
    fail_rule(policy, grant->entry.origin, "inside, %s would %s %s, which %s takes from the %s; %s",
              grant->path, relation, other->path,
              policy_cite(policy, other->entry.origin, rule, sizeof(rule)),
              others != NULL && others->is_image ? "image" : "host",
              has_at ? "choose another place" : "give the host's path another name with `at`");
}

static void check_tree(const struct view *inside, const struct grant *grant,
                       const struct grant *link)
{
    const struct move *move = move_of(inside, grant);
    const struct path_verdict here = match_path(&inside->grants, grant->path);
    if (move_of(inside, here.tree) != move)
        refuse(inside, grant, here.tree, "collide with");
    if (kind_is_code(grant->entry.kind) && here.tree != grant)
        return; /* it lies in a tree of its own group, which is checked itself */
    const struct path_verdict above = verdict_above(&inside->grants, grant->path);
    if (shows_host(&above) && move_of(inside, above.tree) != move)
        refuse(inside, grant, above.tree, "lie in");
    if (above.hide != NULL && here.hide == NULL)
        refuse(inside, grant, above.hide, "lie in the hidden path");
    if (link != NULL && path_within(parent_of(grant->path), link->path))
        refuse(inside, grant, link, "lie behind the symlink");
}

/*
 * A denial, link or loader of one group may fall among the files of another, and means nothing
 * there. But a rule that names a host's path within a place was surely meant for that place.
 */
static bool is_astray(const struct view *inside, const struct grant *grant)
{
    const struct policy *policy = &inside->roots.launch->bundle.policy;
    const struct path_verdict here = match_path(&inside->grants, grant->path);
    const struct move *move = here.tree == NULL ? NULL : move_of(inside, here.tree);
    if (here.tree == NULL || move == move_of(inside, grant) ||
        kind_info(grant->entry.kind)->role == ROLE_OWN ||
        (!shows_host(&here) && grant->entry.kind != MOUNT_LINK))
        return false;
    const char *written = policy_text(policy, grant->entry.path);
    if (shows_host(&here) && move != NULL && !move->is_image && grant->source == NULL &&
        kind_is_denial(grant->entry.kind) && *written == '~' && strchr(written, '*') == NULL)
        fail_rule(policy, grant->entry.origin,
                  "%s lies in the place %s, but rules name a path as the host has it, beneath %s",
                  grant->path, move->place, move->source);
    return shows_host(&here) || strcmp(here.tree->path, grant->path) == 0;
}

static struct grants without_collisions(const struct view *inside)
{
    struct grant *items = pool_alloc(inside->grants.count * sizeof(*items));
    struct grants kept = {items, 0, inside->grants.run_any};
    const struct grant *link = NULL;
    FOR_EACH(grant, inside->grants) {
        const bool is_tree = always_shows(grant->entry.kind) || kind_is_code(grant->entry.kind) ||
                             (grant->entry.kind == MOUNT_GENERATED && grant->source != NULL);
        if (is_tree)
            check_tree(inside, grant, link);
        else if (is_astray(inside, grant))
            continue;
        if (grant->entry.kind == MOUNT_LINK)
            link = grant;
        items[kept.count++] = *grant;
    }
    return kept;
}

static void move_commands(struct view *inside)
{
    struct resolved_path *search =
        pool_copy(inside->search.items, inside->search.count * sizeof(*search));
    struct guarded *guarded =
        pool_copy(inside->guarded.items, inside->guarded.count * sizeof(*guarded));
    struct linked_denial *linked =
        pool_copy(inside->linked_denials.items, inside->linked_denials.count * sizeof(*linked));
    for (size_t i = 0; i < inside->search.count; i++)
        search[i].path = pooled_place(&inside->roots, search[i].path);
    for (size_t i = 0; i < inside->guarded.count; i++)
        guarded[i].path = pooled_place(&inside->roots, guarded[i].path);
    for (size_t i = 0; i < inside->linked_denials.count; i++)
        linked[i].path = pooled_place(&inside->roots, linked[i].path);
    inside->search.items = search;
    inside->guarded.items = guarded;
    inside->linked_denials.items = linked;
}

struct view places_view(const struct view *view)
{
    struct view inside = *view;
    if (view->roots.moves.count == 0)
        return inside;
    FOR_EACH(move, view->roots.moves)
        if (!move->is_image)
            check_source(view, move);
    inside.grants = move_grants(view);
    inside.grants = without_collisions(&inside);
    move_commands(&inside);
    return inside;
}

const char *places_source(const struct view *inside, const char *place)
{
    const struct grant *tree = match_path(&inside->grants, place).tree;
    if (tree == NULL || tree->source == NULL)
        return place;
    const char *rest = place + strlen(tree->path);
    rest += *rest == '/';
    return *rest == '\0' ? tree->source : pool_join(tree->source, rest, strlen(rest));
}

char *places_find_directory(const struct view *inside, const char *directory)
{
    char *place = roots_place(&inside->roots, directory);
    const struct path_verdict verdict = match_path(&inside->grants, place);
    if (inside->roots.launch->in_place ||
        (verdict.readable && (!shows_host(&verdict) || move_of(inside, verdict.tree) ==
                                                           roots_move(&inside->roots, directory))))
        return place;
    free(place);
    return NULL;
}
