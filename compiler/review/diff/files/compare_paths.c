/*
 * This file compares what the two sides decide about one path, and finds the rule to blame for each
 * right that is gained.
 */
#include "compiler/review/diff/files/compare_paths.h"

#include <string.h>

#include "compiler/front/resolve/rule_lookup.h"

enum blame {
    BLAME_NONE,
    BLAME_SUSPECTED,
    BLAME_CERTAIN
};

enum {
    CODE_RIGHTS = RIGHT_RUN | RIGHT_LOAD,
    WRITE_RIGHTS =
        RIGHT_DEVICE | RIGHT_HOST_WRITE | RIGHT_WRITE | RIGHT_SPACE | RIGHT_CREATE | RIGHT_KEEP,
};

/* Those without a request of their own describe a setting. */
static const struct form {
    uint32_t right;
    const char *request;
    const char *setting;
} forms[] = {
    {RIGHT_DEVICE, "device", NULL},
    {RIGHT_SOCKET, "socket", NULL},
    {RIGHT_WRITE, "write", NULL},
    {RIGHT_HOST_WRITE, NULL, "changing the host's file, and not only a draft, at"},
    {RIGHT_READ, "read", NULL},
    {RIGHT_KEEP, "keep", NULL},
    {RIGHT_SPACE, "scratch", NULL},
    {RIGHT_RUN, "run", NULL},
    {RIGHT_LOAD, "load", NULL},
    {RIGHT_CREATE, NULL, "creating or replacing"},
};

struct path_comparer path_comparer_open(struct pass *pass, struct path_sample *sample)
{
    struct path_comparer comparer = {.pass = pass, .sample = sample, .apart = true};
    comparer.blamed[OLD] = arena_alloc(pass->arena, pass->old->origins.count, 1);
    comparer.blamed[NEW] = arena_alloc(pass->arena, pass->new->origins.count, 1);
    sizes_open(&comparer);
    return comparer;
}

bool home_is_unusual(const struct path_sample *sample)
{
    for (size_t i = 0; i < sample->placed_count; i++) {
        const size_t depth = sample->placed[i].depth;
        if (sample->placed[i].root == ROOT_HOME)
            return sample->names[depth - 1] != sample->index.other &&
                   strcmp(sample->names[0], depth == 1 ? "root" : "home") != 0;
    }
    return false;
}

static bool has_flag(const struct hit *hit, uint32_t flag)
{
    return hit != NULL && (hit->entry->rule.flags & flag);
}

/* `read` and `hide` cover only what exists at launch, and `read` lets its parents be renamed. */
static bool loses_protection(const struct path_decision *old, const struct path_decision *new)
{
    const struct hit *cover = new->hide != NULL ? new->hide : new->tree;
    if (old->protect == NULL || new->protect != NULL || new->write == NULL ||
        old->protect->depth <= new->write->depth || cover->depth <= new->write->depth)
        return false;
    const bool may_be_missing = has_flag(old->protect, RULE_BEST_EFFORT);
    if (new->hide != NULL)
        return may_be_missing && new->tree == new->write;
    return kind_is_read_only_tree(cover->entry->rule.kind) &&
           (cover->depth > new->write->depth + 1 ||
            (may_be_missing &&
             (cover->entry->pattern.count > 0 || has_flag(cover, RULE_OPTIONAL))));
}

static uint32_t gains(const struct path_comparer *comparer, const struct path_decision *old,
                      const struct path_decision *new)
{
    const struct path_sample *sample = comparer->sample;
    const bool denied = old->hide != NULL || old->protect != NULL;
    uint32_t gained =
        (new->rights & ~old->rights) | (loses_protection(old, new) ? RIGHT_CREATE : 0);
    if (gained == 0 || (!denied && old->deny_run == NULL && home_is_unusual(sample)))
        return 0;
    /* A boundary's denial means the host's files. What a scratch allows is compared at its top. */
    if (comparer->pass->conditions != NULL &&
        new->tree->entry->rule.kind == PATH_SCRATCH &&new->tree->depth < sample->depth)
        return 0;
    /* A scratch is the workload's own memory: more of it is a gain, and more names in it are not.
     */
    if (!kind_is_scratch(new->tree->entry->rule.kind) ||
        (denied ? sample->mixed && new->tree->depth < sample->depth
                : new->tree->depth < sample->depth))
        gained &= ~(uint32_t)RIGHT_SPACE;
    /* Without `optional`, the old side would not have started at all. */
    if ((gained & RIGHT_HOST_WRITE) || (sample->mixed && !denied && new->protect == NULL))
        gained &= ~(uint32_t)RIGHT_CREATE;
    const uint32_t kind = new->tree->entry->rule.kind;
    if ((kind_is_code(kind)) && (gained & CODE_RIGHTS))
        gained &= ~(uint32_t)RIGHT_READ;
    return gained != 0 && launch_is_ruled_out(comparer, old, new) ? 0 : gained;
}

static const struct hit *denying_rule(const struct path_decision *old, uint32_t right)
{
    const struct hit *denial = right & CODE_RIGHTS    ? old->deny_run
                               : right & WRITE_RIGHTS ? old->protect
                                                      : NULL;
    return old->hide != NULL ? old->hide : denial != NULL ? denial : old->tree;
}

/* NULL stands for `run any`. */
static const struct hit *granting_rule(const struct path_decision *new, uint32_t right)
{
    if (right == RIGHT_CREATE && new->protect != NULL)
        return new->protect;
    if (!(right & CODE_RIGHTS))
        return new->tree;
    const struct hit *code = new->code;
    const bool runs = code != NULL && code->entry->rule.kind == PATH_RUN;
    return runs || !(RIGHT_RUN & new->rights) ? code : NULL;
}

/* A dropped denial comes first, then a new grant, then a dropped tree. */
static uint8_t *rule_to_blame(const struct path_comparer *comparer, const struct finding *finding,
                              const struct hit *old, const struct hit *new, const struct hit *tree)
{
    const bool dropped = old != NULL && old->entry->changed;
    const bool added = new != NULL ? new->entry->changed
                                   : policy_setting(comparer->pass->old, SETTING_RUN_ANY) == NULL;
    if (dropped && (kind_is_denial(old->entry->rule.kind) || !(added || tree->entry->changed)))
        return &comparer->blamed[OLD][finding->old_rule];
    return &comparer->blamed[NEW][added ? finding->new_rule : tree->entry->rule.origin];
}

/* Describes the launch, and returns the path as a request spells it. */
static const char *describe(const struct path_comparer *comparer, struct witness *witness)
{
    const struct path_sample *sample = comparer->sample;
    struct arena *arena = comparer->pass->arena;
    for (size_t i = 1; i < sample->placed_count; i++) {
        const char *value = sample_format(sample, "", 0, sample->placed[i].depth);
        const char *name = sample->index.roots[sample->placed[i].root].name;
        if (sample->placed[i].root == ROOT_HOME)
            witness->home = value;
        else
            *APPEND(arena, witness->sets) = arena_format(arena, "%s=%s", name + 1, value);
    }
    const struct placement *last = &sample->placed[sample->placed_count - 1];
    const struct root *root = &sample->index.roots[last->root];
    witness->special = !comparer->apart || !root->shared;
    return witness->special ? sample_format(sample, "", 0, sample->depth)
                            : sample_format(sample, root->name, last->depth, sample->depth);
}

static void report(struct path_comparer *comparer, const struct form *form,
                   const struct path_decision *old, const struct path_decision *new,
                   enum blame blame)
{
    struct pass *pass = comparer->pass;
    const struct hit *against = denying_rule(old, form->right);
    const struct hit *by = granting_rule(new, form->right);
    struct finding finding = {
        .effect = blame == BLAME_CERTAIN ? EFFECT_WIDER : EFFECT_UNPROVEN,
        .old_rule = against != NULL ? against->entry->rule.origin : ORIGIN_BASELINE,
        .new_rule = by != NULL ? by->entry->rule.origin
                               : policy_setting(pass->new, SETTING_RUN_ANY)->origin,
    };
    uint8_t *blamed = rule_to_blame(comparer, &finding, against, by, new->tree);
    if (*blamed >= (comparer->apart ? blame : BLAME_SUSPECTED))
        return;
    *blamed = blame;

    const char *path = describe(comparer, &finding.witness);
    if (form->request != NULL)
        finding.witness.words = witness_of(pass->arena, form->request, path, NULL).words;
    else
        finding.subject = arena_format(pass->arena, "%s %s", form->setting, path);
    if (blame == BLAME_SUSPECTED)
        finding.note = "it depends on which file the command's name means on the host";
    else if (!comparer->apart && finding.witness.sets.count > 0)
        finding.note = "a tighter `under` on the parameter can rule this launch out";
    pass_add(pass, finding);
}

static void report_all(struct path_comparer *comparer, uint32_t gained,
                       const struct path_decision *old, const struct path_decision *new,
                       enum blame blame)
{
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (gained & forms[i].right)
            report(comparer, &forms[i], old, new, blame);
}

/*
 * Supposes that a command's name leads here, and returns what is gained then. A gain that only the
 * new side's name brings is settled at the end, once the whole search path has been seen.
 */
static uint32_t compare_name(struct path_comparer *comparer, uint32_t otherwise)
{
    struct path_sample *sample = comparer->sample;
    const struct path_decision old = sample_decide(sample, OLD, true);
    const struct path_decision new = sample_decide(sample, NEW, true);
    const uint32_t gained = gains(comparer, &old, &new);
    if ((gained & ~otherwise) == 0)
        return gained;
    const bool by_denial = old.hide != NULL || old.deny_run != NULL;
    bool marked = false;
    for (size_t i = 0; i < sample->hit_count; i++) {
        struct entry *entry = sample->hits[i].entry;
        if (entry->side != NEW || entry->command == NULL || entry->rule.kind != PATH_RUN)
            continue;
        entry->gains |= comparer->apart && (gained & RIGHT_RUN);
        marked |= entry->gains;
    }
    if (!marked)
        report_all(comparer, gained & ~otherwise, &old, &new,
                   by_denial ? BLAME_CERTAIN : BLAME_SUSPECTED);
    return gained;
}

void compare_path(struct path_comparer *comparer)
{
    struct path_sample *sample = comparer->sample;
    if (sample->impossible || !(sample->changed || comparer->apart))
        return;
    struct path_decision old = sample_decide(sample, OLD, false);
    struct path_decision new = sample_decide(sample, NEW, false);
    const uint32_t gained = gains(comparer, &old, &new);
    sizes_count(comparer, &old, &new);
    uint32_t certain = gained;
    if (sample->named && sample->changed) {
        certain &= compare_name(comparer, gained);
        old = sample_decide(sample, OLD, false);
        new = sample_decide(sample, NEW, false);
    }
    report_all(comparer, certain, &old, &new, BLAME_CERTAIN);
    report_all(comparer, gained & ~certain, &old, &new, BLAME_SUSPECTED);
}

/* `run NAME` is certainly wider if it gains in whichever directory the name is found. */
static void report_names(struct path_comparer *comparer)
{
    struct pass *pass = comparer->pass;
    const struct index *index = &comparer->sample->index;
    size_t *places = arena_alloc(pass->arena, pass->new->origins.count, sizeof(*places));
    for (size_t i = 0; i < index->entry_count; i++)
        if (index->entries[i].command != NULL && index->entries[i].gains)
            places[index->entries[i].rule.origin]++;
    FOR_EACH(rule, pass->new->paths) {
        if (places[rule->origin] == 0 || comparer->blamed[NEW][rule->origin] == BLAME_CERTAIN)
            continue;
        const char *name = policy_text(pass->new, rule->path);
        const struct path_rule *denial = rule_on_path(pass->old, name, KIND(DENY_RUN));
        struct finding finding = {.witness = witness_of(pass->arena, "run", name, NULL),
                                  .old_rule = denial != NULL ? denial->origin : ORIGIN_BASELINE,
                                  .new_rule = rule->origin};
        if (places[rule->origin] < pass->new->search.count) {
            finding.effect = EFFECT_UNPROVEN;
            finding.note = "it depends on where in the search path the host has the command";
        }
        pass_add(pass, finding);
    }
}

/* Wherever it lies, a protection that may lapse is weaker than one that may not. */
static void report_protections(struct path_comparer *comparer)
{
    struct pass *pass = comparer->pass;
    FOR_EACH(new, pass->new->paths) {
        const char *path = policy_text(pass->new, new->path);
        const struct path_rule *old =
            (RULE_BEST_EFFORT & new->flags) ? rule_on_path(pass->old, path, KIND(PROTECT)) : NULL;
        if (old != NULL && !(old->flags & RULE_BEST_EFFORT) &&
            comparer->blamed[OLD][old->origin] != BLAME_CERTAIN)
            pass_loosened(pass, arena_format(pass->arena, "the protection of %s", path),
                          old->origin, new->origin);
    }
}

void path_comparer_close(struct path_comparer *comparer)
{
    report_names(comparer);
    report_protections(comparer);
    sizes_close(comparer);
}
