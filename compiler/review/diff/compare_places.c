/*
 * This file compares `image`, `at` and `workdir`, and has the files of an image compared apart from
 * the host's. A place gives and takes no right: a launch refuses one that would show a file twice
 * or cover another.
 */
#include <string.h>

#include "compiler/review/diff/pass.h"
#include "enforcer/lib/match/path_kinds.h"
#include "enforcer/lib/match/places.h"

static void note(struct pass *pass, const char *subject, origin_id old, origin_id new)
{
    pass_add(pass,
             (struct finding){
                 .effect = EFFECT_NEUTRAL, .subject = subject, .old_rule = old, .new_rule = new});
}

/* Other content may hold any program under an allowed name, so each change is a widening. */
static void compare_images(struct pass *pass)
{
    const struct image_rule *old = policy_image(pass->old);
    const struct image_rule *new = policy_image(pass->new);
    if (old != NULL && new != NULL && text_is_unchanged(pass, old->digest, new->digest)) {
        if (!text_is_unchanged(pass, old->name, new->name))
            note(pass, "where the image is pulled from", old->origin, new->origin);
    } else if ((old != NULL || new != NULL) && !pass->swapped) {
        pass_loosened(pass,
                      new == NULL   ? "the host's system files and commands, in place of an image's"
                      : old == NULL ? "an image's system files and commands, in place of the host's"
                                    : "the system files and commands of another image",
                      ORIGIN_OF(old), ORIGIN_OF(new));
    }
}

/* A command's name may then mean another file, as if the search path had changed. */
static void compare_search_owners(struct pass *pass)
{
    if (policy_image(pass->old) == NULL || policy_image(pass->new) == NULL || pass->swapped)
        return;
    FOR_EACH(listed, pass->new->search) {
        const char *directory = policy_text(pass->new, listed->path);
        if (search_lists(pass->old, directory) &&
            path_is_images(pass->old, directory) != path_is_images(pass->new, directory))
            pass_loosened(pass,
                          arena_format(pass->arena,
                                       "whether the search directory %s is the image's", directory),
                          ORIGIN_BASELINE, listed->origin);
    }
}

static void note_place(struct pass *pass, const char *path)
{
    const struct place_rule *old = policy_place(pass->old, path);
    const struct place_rule *new = policy_place(pass->new, path);
    if (old == NULL || new == NULL || !text_is_unchanged(pass, old->place, new->place))
        note(pass, arena_format(pass->arena, "where %s appears", path), ORIGIN_OF(old),
             ORIGIN_OF(new));
}

void compare_places(struct pass *pass)
{
    compare_images(pass);
    compare_search_owners(pass);
    FOR_EACH(new, pass->new->places)
        note_place(pass, policy_text(pass->new, new->path));
    FOR_EACH(old, pass->old->places)
        if (policy_place(pass->new, policy_text(pass->old, old->path)) == NULL)
            note_place(pass, policy_text(pass->old, old->path));
    const struct workdir_rule *old = policy_workdir(pass->old);
    const struct workdir_rule *new = policy_workdir(pass->new);
    if ((old != NULL) != (new != NULL) ||
        (old != NULL && !text_is_unchanged(pass, old->path, new->path)))
        note(pass, "where the command starts", ORIGIN_OF(old), ORIGIN_OF(new));
}

/* The rules on the image's files, or those on the host's. An absolute denial covers both. */
static struct bundle part_of(struct arena *arena, const struct bundle *bundle, bool of_image)
{
    const struct policy *policy = &bundle->policy;
    struct bundle part = *bundle;
    part.mounts = (__typeof__(part.mounts)){0};
    part.policy.search = (__typeof__(part.policy.search)){0};
    FOR_EACH(entry, bundle->mounts) {
        const char *path = policy_text(policy, entry->path);
        const bool is_name = strchr("/~$", path[0]) == NULL;
        if (is_name || (path[0] == '/' && kind_is_denial(entry->kind)) ||
            path_is_images(policy, path) == of_image)
            *APPEND(arena, part.mounts) = *entry;
    }
    FOR_EACH(listed, policy->search)
        if (path_is_images(policy, policy_text(policy, listed->path)) == of_image)
            *APPEND(arena, part.policy.search) = *listed;
    return part;
}

static bool is_repeated(const struct comparison *result, size_t index)
{
    const struct finding *finding = &result->findings.items[index];
    for (const struct finding *known = result->findings.items; known < finding; known++)
        if (known->effect == finding->effect && known->old_rule == finding->old_rule &&
            known->new_rule == finding->new_rule && strcmp(known->subject, finding->subject) == 0)
            return true;
    return false;
}

/* A rule on a command's name is found in both parts. */
static void drop_repeats(struct comparison *result, size_t first)
{
    struct finding *items = (struct finding *)result->findings.items;
    size_t count = first;
    for (size_t i = first; i < result->findings.count; i++) {
        items[count] = items[i];
        if (is_repeated(result, count))
            result->counts[items[count].effect]--;
        else
            count++;
    }
    result->findings.count = count;
}

static void compare_part(const struct pass *whole, bool of_image)
{
    struct bundle *parts = arena_alloc(whole->arena, SIDES, sizeof(*parts));
    struct pass pass = *whole;
    for (enum side side = OLD; side < SIDES; side++) {
        parts[side] = part_of(whole->arena, whole->bundles[side], of_image);
        pass.bundles[side] = &parts[side];
    }
    pass.old = &parts[OLD].policy;
    pass.new = &parts[NEW].policy;
    compare_files(&pass);
    compare_asked_commands(&pass);
}

/* With an image on one side only, the answer is already that it is wider. */
void compare_all_files(struct pass *pass)
{
    if (policy_image(pass->old) == NULL || policy_image(pass->new) == NULL) {
        compare_files(pass);
        compare_asked_commands(pass);
        return;
    }
    compare_part(pass, false);
    const size_t first = pass->result->findings.count;
    compare_part(pass, true);
    drop_repeats(pass->result, first);
}
