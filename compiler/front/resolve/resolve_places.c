/*
 * This file resolves `image`, `at` and `workdir`, and reports the rules that cannot stand beside
 * them. It goes by spelling. What depends on a parameter's value or on a symlink is checked at
 * launch, in enforcer/services/plan/places.c.
 */
#include "compiler/front/resolve/resolve_steps.h"

#include <string.h>

#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/front/values/identifier.h"
#include "compiler/front/values/image_name.h"
#include "compiler/front/values/path_syntax.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/lib/match/places.h"

void resolve_image(struct resolver *resolver, const struct item *item)
{
    struct image_name image;
    if (failed(resolver, item->word->span,
               image_name_parse(resolver->arena, item->word->text, &image)))
        return;
    const struct image_rule rule = {origin_add_item(resolver, item, image.spelling),
                                    text_add(resolver, image.repository),
                                    text_add(resolver, image.digest)};
    *APPEND(resolver->arena, resolver->policy->images) = rule;
}

void resolve_workdir(struct resolver *resolver, const struct item *item)
{
    const char *path = rule_path_read(resolver, item->word, 0);
    if (path == NULL)
        return;
    const struct workdir_rule rule = {
        origin_add_item(resolver, item, word_spelling(resolver->arena, path)),
        text_add(resolver, path)};
    *APPEND(resolver->arena, resolver->policy->workdirs) = rule;
}

const struct problem *place_parse(struct arena *arena, const struct token *word, const char **place)
{
    const unsigned features = MAY_HAVE_PARAM | (word->kind == TOKEN_QUOTED ? MAY_HAVE_SHELL : 0);
    const char *path = NULL;
    const struct problem *problem = path_parse(arena, word->text, features, &path);
    if (problem != NULL)
        return problem;
    if (*path == '$')
        return problem_new(arena, "write a path that starts with `/` or `~/`",
                           "a place cannot start with a parameter");
    if (strcmp(path, "/") == 0 || strcmp(path, "~") == 0 || path_is_kernels(path))
        return problem_new(arena, "choose a new name, such as /workspace",
                           "nothing can be placed at %s", path);
    *place = path;
    return NULL;
}

void place_add(struct resolver *resolver, const struct item *item, const struct path_rule *rule)
{
    const struct words *items = &item->rule->items;
    if (items->list.count > 1 && item->word == items->list.items[1])
        ERROR_AT(resolver->diagnostics, item->word->span, "write a rule for each path",
                 "a rule with `at` names one path");
    if (items->list.count > 1)
        return;
    const struct place_rule place = {rule->origin, rule->path,
                                     text_add(resolver, item->options->place)};
    *APPEND(resolver->arena, resolver->policy->places) = place;
}

static bool shows_files(uint32_t kind)
{
    return kind_info(kind)->backing != BACKING_NONE && !kind_is_scratch(kind);
}

/* The rule that shows the directory above a path, unless scratch space lies between; or NULL. */
static const struct path_rule *rule_around(const struct resolver *resolver, const char *path)
{
    const size_t length = path_parent_length(path, strlen(path));
    if (length == 0)
        return NULL;
    const char *parent = arena_copy(resolver->arena, path, length);
    const struct path_rule *rule =
        rule_over_path(resolver->policy, parent, kinds_where(kind_is_tree));
    if (rule == NULL)
        rule = rule_over_path(resolver->policy, parent, kinds_where(kind_is_code));
    return rule != NULL && shows_files(rule->kind) ? rule : NULL;
}

/* `hide /workspace/.env` would hide nothing, since every rule names a path as the host has it. */
static void check_spelling_of(struct resolver *resolver, const struct place_rule *rule,
                              origin_id origin, text_id text)
{
    const char *path = policy_text(resolver->policy, text);
    const char *place = policy_text(resolver->policy, rule->place);
    if (origin == rule->origin || !path_within(path, place))
        return;
    if (origin_is_built_in(resolver->result, origin)) {
        report_conflict(resolver, rule->origin, origin, "a place holds no path of another rule",
                        "choose another place");
        return;
    }
    const char *meant = arena_format(
        resolver->arena, "%s%s", policy_text(resolver->policy, rule->path), path + strlen(place));
    report_at_origin(
        resolver->result, origin,
        problem_new(resolver->arena,
                    arena_format(resolver->arena, "write %s; the rule follows it to %s",
                                 word_spelling(resolver->arena, meant), place),
                    "%s is the place of %s, but rules name a path as the host has it", place,
                    origin_cite(resolver->result, rule->origin)),
        NULL);
}

static void check_neighbours(struct resolver *resolver, const struct place_rule *rule)
{
    const struct policy *policy = resolver->policy;
    const char *path = policy_text(policy, rule->path);
    const char *place = policy_text(policy, rule->place);
    const struct path_rule *outer = rule_around(resolver, path);
    if (outer != NULL && !path_is_images(policy, policy_text(policy, outer->path)))
        report_conflict(resolver, rule->origin, outer->origin, "a path can appear only once",
                        "give the outer directory a place instead; what lies in it moves along");
    outer = rule_around(resolver, place);
    if (outer != NULL && policy_place(policy, policy_text(policy, outer->path)) == NULL)
        report_conflict(resolver, rule->origin, outer->origin,
                        "the place would cover files of that rule",
                        "choose a place outside it, or in scratch space");
    FOR_EACH(other, policy->places) {
        const char *others = policy_text(policy, other->place);
        if (other != rule && path_within(place, others) &&
            (other < rule || strcmp(place, others) != 0))
            report_conflict(resolver, rule->origin, other->origin,
                            "one place cannot be, or lie in, another", "put them side by side");
    }
    FOR_EACH(other, policy->paths) {
        const char *others = policy_text(policy, other->path);
        if (other->kind == PATH_CHECKOUT &&
            (path_within(others, path) || path_within(path, others)))
            report_conflict(resolver, rule->origin, other->origin,
                            "git records absolute paths, which the host's git would misread",
                            "remove the `at`");
    }
}

static void check_place(struct resolver *resolver, const struct place_rule *rule)
{
    const struct policy *policy = resolver->policy;
    if (strcmp(policy_text(policy, rule->path), policy_text(policy, rule->place)) == 0)
        return; /* it only says that the path is the host's */
    check_neighbours(resolver, rule);
    FOR_EACH(other, policy->paths)
        check_spelling_of(resolver, rule, other->origin, other->path);
    FOR_EACH(directory, policy->search)
        check_spelling_of(resolver, rule, directory->origin, directory->path);
    FOR_EACH(guard, policy->guards)
        check_spelling_of(resolver, rule, guard->origin, guard->command);
}

/* The rule that makes this absolute path the host's, or moves it; or ORIGIN_BASELINE. */
static origin_id rule_that_takes(const struct policy *policy, const char *path)
{
    FOR_EACH(rule, policy->places) {
        const char *source = policy_text(policy, rule->path);
        if (path_within(path, source) &&
            (policy_image(policy) != NULL || strcmp(source, policy_text(policy, rule->place)) != 0))
            return rule->origin;
    }
    if (policy_image(policy) == NULL || path_is_images(policy, path))
        return ORIGIN_BASELINE;
    const struct path_rule *rule = rule_over_path(policy, path, KIND(WRITE) | KIND(DRAFT));
    return rule != NULL ? rule->origin : ORIGIN_BASELINE;
}

/* No rule may turn a module's libraries and commands into the host's, or move them, in passing. */
static void check_modules(struct resolver *resolver)
{
    const struct policy *policy = resolver->policy;
    origin_id reported = ORIGIN_BASELINE;
    FOR_EACH(rule, policy->paths) {
        const char *path = policy_text(policy, rule->path);
        if (!origin_is_built_in(resolver->result, rule->origin) || path[0] != '/' ||
            !shows_files(rule->kind))
            continue;
        const origin_id taker = rule_that_takes(policy, path);
        if (taker == ORIGIN_BASELINE || taker == reported)
            continue;
        reported = taker;
        report_conflict(resolver, taker, rule->origin,
                        policy_image(policy) != NULL
                            ? "the module's path would come from the host, and not from the image"
                            : "the module's path would move too",
                        "name a narrower path");
    }
}

void check_places(struct resolver *resolver)
{
    const struct policy *policy = resolver->policy;
    const struct image_rule *image = policy_image(policy);
    FOR_EACH(rule, policy->places)
        check_place(resolver, rule);
    if (image == NULL && policy->places.count == 0)
        return;
    const struct path_rule *root = rule_on_path(policy, "/", kinds_where(shows_files));
    if (image != NULL && root != NULL)
        report_conflict(resolver, root->origin, image->origin,
                        "the root also holds the sandbox's own directories",
                        "name the directories in it, such as /usr, /etc and /opt");
    else
        check_modules(resolver);
}
