#include "compiler/diff/files/judge.h"

#include <string.h>

#include "compiler/resolve/lookup.h"

enum blame {
    BLAME_NONE,
    BLAME_SUSPECTED,
    BLAME_CERTAIN
};

enum {
    CODE_RIGHTS = RIGHT_RUN | RIGHT_LOAD,
    WRITE_RIGHTS = RIGHT_DEVICE | RIGHT_HOST_WRITE | RIGHT_WRITE | RIGHT_SPACE | RIGHT_CREATE,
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
    {RIGHT_SPACE, "scratch", NULL},
    {RIGHT_RUN, "run", NULL},
    {RIGHT_LOAD, "load", NULL},
    {RIGHT_CREATE, NULL, "creating or replacing"},
};

struct judge judge_open(struct pass *pass, struct probe *probe)
{
    struct judge judge = {.pass = pass, .probe = probe, .apart = true};
    judge.blamed[OLD] = arena_alloc(pass->arena, pass->old->origins.count, 1);
    judge.blamed[NEW] = arena_alloc(pass->arena, pass->new->origins.count, 1);
    sizes_open(&judge);
    return judge;
}

bool home_is_unusual(const struct probe *probe)
{
    for (size_t i = 0; i < probe->placed_count; i++) {
        const size_t depth = probe->placed[i].depth;
        if (probe->placed[i].root == ROOT_HOME)
            return probe->names[depth - 1] != probe->index.other &&
                   strcmp(probe->names[0], depth == 1 ? "root" : "home") != 0;
    }
    return false;
}

static bool has_flag(const struct hit *hit, uint32_t flag)
{
    return hit != NULL && (hit->entry->rule.flags & flag);
}

/* `read` and `hide` cover only what exists at launch, and `read` lets its parents be renamed. */
static bool loses_protection(const struct ruling *old, const struct ruling *new)
{
    const struct hit *cover = new->hide != NULL ? new->hide : new->tree;
    if (old->protect == NULL || new->protect != NULL || new->write == NULL ||
        old->protect->depth <= new->write->depth || cover->depth <= new->write->depth)
        return false;
    const bool may_be_missing = has_flag(old->protect, RULE_BEST_EFFORT);
    if (new->hide != NULL)
        return may_be_missing && new->tree == new->write;
    return cover->entry->rule.kind == PATH_READ &&
           (cover->depth > new->write->depth + 1 ||
            (may_be_missing &&
             (cover->entry->pattern.count > 0 || has_flag(cover, RULE_OPTIONAL))));
}

static uint32_t gains(const struct probe *probe, const struct ruling *old, const struct ruling *new)
{
    const bool denied = old->hide != NULL || old->protect != NULL;
    uint32_t gained =
        (new->rights & ~old->rights) | (loses_protection(old, new) ? RIGHT_CREATE : 0);
    if (gained == 0 || (!denied && old->deny_run == NULL && home_is_unusual(probe)))
        return 0;
    /* A scratch is the workload's own memory: more of it is a gain, and more names in it are not.
     */
    if (new->tree->entry->rule.kind != PATH_SCRATCH ||
        (denied ? probe->mixed && new->tree->depth < probe->depth
                : new->tree->depth < probe->depth))
        gained &= ~(uint32_t)RIGHT_SPACE;
    /* Without `optional`, the old side would not have started at all. */
    if ((gained & RIGHT_HOST_WRITE) || (probe->mixed && !denied && new->protect == NULL))
        gained &= ~(uint32_t)RIGHT_CREATE;
    const uint32_t kind = new->tree->entry->rule.kind;
    if ((kind == PATH_RUN || kind == PATH_LOAD) && (gained & CODE_RIGHTS))
        gained &= ~(uint32_t)RIGHT_READ;
    return gained;
}

static const struct hit *obstacle(const struct ruling *old, uint32_t right)
{
    const struct hit *denial = right & CODE_RIGHTS    ? old->deny_run
                               : right & WRITE_RIGHTS ? old->protect
                                                      : NULL;
    return old->hide != NULL ? old->hide : denial != NULL ? denial : old->tree;
}

/* NULL stands for `run any`. */
static const struct hit *enabler(const struct ruling *new, uint32_t right)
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
static uint8_t *culprit(const struct judge *judge, const struct finding *finding,
                        const struct hit *old, const struct hit *new, const struct hit *tree)
{
    const bool dropped = old != NULL && old->entry->changed;
    const bool added = new != NULL ? new->entry->changed
                                   : policy_setting(judge->pass->old, SETTING_RUN_ANY) == NULL;
    if (dropped && (is_denial_kind(old->entry->rule.kind) || !(added || tree->entry->changed)))
        return &judge->blamed[OLD][finding->old_rule];
    return &judge->blamed[NEW][added ? finding->new_rule : tree->entry->rule.origin];
}

/* Describes the launch, and returns the path as a request spells it. */
static const char *describe(const struct judge *judge, struct witness *witness)
{
    const struct probe *probe = judge->probe;
    struct arena *arena = judge->pass->arena;
    for (size_t i = 1; i < probe->placed_count; i++) {
        const char *value = probe_spell(probe, "", 0, probe->placed[i].depth);
        const char *name = probe->index.roots[probe->placed[i].root].name;
        if (probe->placed[i].root == ROOT_HOME)
            witness->home = value;
        else
            *APPEND(arena, witness->sets) = arena_format(arena, "%s=%s", name + 1, value);
    }
    const struct placement *last = &probe->placed[probe->placed_count - 1];
    const struct root *root = &probe->index.roots[last->root];
    witness->special = !judge->apart || !root->shared;
    return witness->special ? probe_spell(probe, "", 0, probe->depth)
                            : probe_spell(probe, root->name, last->depth, probe->depth);
}

static void report(struct judge *judge, const struct form *form, const struct ruling *old,
                   const struct ruling *new, enum blame blame)
{
    struct pass *pass = judge->pass;
    const struct hit *against = obstacle(old, form->right);
    const struct hit *by = enabler(new, form->right);
    struct finding finding = {
        .effect = blame == BLAME_CERTAIN ? EFFECT_WIDER : EFFECT_UNPROVEN,
        .old_rule = against != NULL ? against->entry->rule.origin : ORIGIN_BASELINE,
        .new_rule = by != NULL ? by->entry->rule.origin
                               : policy_setting(pass->new, SETTING_RUN_ANY)->origin,
    };
    uint8_t *blamed = culprit(judge, &finding, against, by, new->tree);
    if (*blamed >= (judge->apart ? blame : BLAME_SUSPECTED))
        return;
    *blamed = blame;

    const char *path = describe(judge, &finding.witness);
    if (form->request != NULL)
        finding.witness.words = witness_of(pass->arena, form->request, path, NULL).words;
    else
        finding.subject = arena_format(pass->arena, "%s %s", form->setting, path);
    if (blame == BLAME_SUSPECTED)
        finding.note = "it depends on which file the command's name means on the host";
    else if (!judge->apart && finding.witness.sets.count > 0)
        finding.note = "a tighter `under` on the parameter can rule this launch out";
    pass_add(pass, finding);
}

static void report_all(struct judge *judge, uint32_t gained, const struct ruling *old,
                       const struct ruling *new, enum blame blame)
{
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (gained & forms[i].right)
            report(judge, &forms[i], old, new, blame);
}

/*
 * Supposes that a command's name leads here, and returns what is gained then. A gain that only the
 * new side's name brings is settled at the end, once the whole search path has been seen.
 */
static uint32_t judge_name(struct judge *judge, uint32_t otherwise)
{
    struct probe *probe = judge->probe;
    const struct ruling old = probe_decide(probe, OLD, true);
    const struct ruling new = probe_decide(probe, NEW, true);
    const uint32_t gained = gains(probe, &old, &new);
    if ((gained & ~otherwise) == 0)
        return gained;
    const bool by_denial = old.hide != NULL || old.deny_run != NULL;
    bool marked = false;
    for (size_t i = 0; i < probe->hit_count; i++) {
        struct entry *entry = probe->hits[i].entry;
        if (entry->side != NEW || entry->command == NULL || entry->rule.kind != PATH_RUN)
            continue;
        entry->gains |= judge->apart && (gained & RIGHT_RUN);
        marked |= entry->gains;
    }
    if (!marked)
        report_all(judge, gained & ~otherwise, &old, &new,
                   by_denial ? BLAME_CERTAIN : BLAME_SUSPECTED);
    return gained;
}

void judge_path(struct judge *judge)
{
    struct probe *probe = judge->probe;
    if (probe->impossible || !(probe->changed || judge->apart))
        return;
    struct ruling old = probe_decide(probe, OLD, false);
    struct ruling new = probe_decide(probe, NEW, false);
    const uint32_t gained = gains(probe, &old, &new);
    sizes_count(judge, &old, &new);
    uint32_t certain = gained;
    if (probe->named && probe->changed) {
        certain &= judge_name(judge, gained);
        old = probe_decide(probe, OLD, false);
        new = probe_decide(probe, NEW, false);
    }
    report_all(judge, certain, &old, &new, BLAME_CERTAIN);
    report_all(judge, gained & ~certain, &old, &new, BLAME_SUSPECTED);
}

/* `run NAME` is certainly wider if it gains in whichever directory the name is found. */
static void settle_names(struct judge *judge)
{
    struct pass *pass = judge->pass;
    const struct index *index = &judge->probe->index;
    size_t *places = arena_alloc(pass->arena, pass->new->origins.count, sizeof(*places));
    for (size_t i = 0; i < index->entry_count; i++)
        if (index->entries[i].command != NULL && index->entries[i].gains)
            places[index->entries[i].rule.origin]++;
    FOR_EACH(rule, pass->new->paths) {
        if (places[rule->origin] == 0 || judge->blamed[NEW][rule->origin] == BLAME_CERTAIN)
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
static void settle_protections(struct judge *judge)
{
    struct pass *pass = judge->pass;
    FOR_EACH(new, pass->new->paths) {
        const char *path = policy_text(pass->new, new->path);
        const struct path_rule *old =
            (RULE_BEST_EFFORT & new->flags) ? rule_on_path(pass->old, path, KIND(PROTECT)) : NULL;
        if (old != NULL && !(old->flags & RULE_BEST_EFFORT) &&
            judge->blamed[OLD][old->origin] != BLAME_CERTAIN)
            pass_loosened(pass, arena_format(pass->arena, "the protection of %s", path),
                          old->origin, new->origin);
    }
}

void judge_close(struct judge *judge)
{
    settle_names(judge);
    settle_protections(judge);
    sizes_close(judge);
}
