/*
 * This file compares what can be compared value by value: modes, parameters, the search path,
 * checkouts, variables and limits.
 */
#include <string.h>

#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/front/values/quantity.h"
#include "compiler/review/diff/pass.h"
#include "compiler/review/diff/variable_warnings.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/lib/match/path_kinds.h"

static bool same_search(const struct pass *pass)
{
    bool same = pass->old->search.count == pass->new->search.count;
    for (size_t i = 0; same && i < pass->old->search.count; i++)
        same = text_is_unchanged(pass, pass->old->search.items[i].path,
                                 pass->new->search.items[i].path);
    return same;
}

/* A boundary's names stand for files in any of its search directories. */
static void compare_search_to_boundary(struct pass *pass)
{
    FOR_EACH(new, pass->new->search) {
        const char *directory = policy_text(pass->new, new->path);
        if (!search_lists(pass->old, directory))
            pass_loosened(pass, arena_format(pass->arena, "the search directory %s", directory),
                          ORIGIN_BASELINE, new->origin);
    }
}

/* A virtual machine may stand in for gVisor, but not the reverse. */
static void compare_kernels(struct pass *pass)
{
    const struct setting *old = policy_own_kernel(pass->old);
    const struct setting *new = policy_own_kernel(pass->new);
    if (old != NULL && new == NULL)
        pass_loosened(pass, "running on the host's kernel", old->origin, ORIGIN_BASELINE);
    else if (old != NULL && old->kind == SETTING_VM && new->kind != SETTING_VM)
        pass_loosened(pass, "running outside a virtual machine", old->origin, new->origin);
}

/* `run any` is a rule on files, and is compared with them. */
void compare_modes(struct pass *pass)
{
    static const struct {
        enum setting_kind kind;
        bool restricts;
        const char *subject;
    } modes[] = {
        {SETTING_NETWORK_DIRECT, false, "sharing the caller's network"},
        {SETTING_IN_PLACE, false, "running without namespaces"},
        {SETTING_SHARED_NETWORK, false, "leaving the network to an outer filter"},
        {SETTING_REQUIRE_EBPF, true, "starting without eBPF"},
        {SETTING_REQUIRE_SOCKET_RULES, true, "starting without rules on Unix sockets"},
    };
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        const struct setting *old = policy_setting(pass->old, modes[i].kind);
        const struct setting *new = policy_setting(pass->new, modes[i].kind);
        if ((old != NULL) != (new != NULL) && (old != NULL) == modes[i].restricts)
            pass_loosened(pass, modes[i].subject, ORIGIN_OF(old), ORIGIN_OF(new));
    }
    compare_kernels(pass);
    if (pass->conditions != NULL)
        compare_search_to_boundary(pass);
    else if (!pass->swapped && !same_search(pass)) /* a name may now mean another file */
        pass_loosened(pass, "the search path for commands", ORIGIN_OF(pass->old->search.items),
                      ORIGIN_OF(pass->new->search.items));
}

static bool is_under(struct arena *arena, const char *path, const char *bounds)
{
    char *rest = arena_format(arena, "%s", *bounds == '\0' ? "/" : bounds);
    for (const char *bound; (bound = strsep(&rest, "\n")) != NULL && *bound != '\0';)
        if (strcmp(bound, "/") == 0 || path_within(path, bound))
            return true;
    return false;
}

static bool bounds_within(struct arena *arena, const char *inner, const char *outer)
{
    char *rest = arena_format(arena, "%s", *inner == '\0' ? "/" : inner);
    for (const char *bound; (bound = strsep(&rest, "\n")) != NULL && *bound != '\0';)
        if (!is_under(arena, bound, outer))
            return false;
    return true;
}

/* A parameter that only one side has matters through its rules, which are compared as files. */
void compare_params(struct pass *pass)
{
    FOR_EACH(new, pass->new->params) {
        const char *name = policy_text(pass->new, new->name);
        const struct param *old = param_named(pass->old, name);
        if (old == NULL)
            continue;
        if (!bounds_within(pass->arena, policy_text(pass->new, new->under),
                           policy_text(pass->old, old->under)))
            pass_loosened(pass, arena_format(pass->arena, "where $%s may lie", name), old->origin,
                          new->origin);
        if (text_is_unchanged(pass, old->fallback, new->fallback))
            continue;
        /* With two defaults, one and the same launch would get another directory. */
        const bool moves = old->fallback != 0 && new->fallback != 0;
        if (!(moves && pass->swapped))
            pass_add(pass, (struct finding){
                               .effect = moves ? EFFECT_WIDER : EFFECT_NEUTRAL,
                               .subject = arena_format(pass->arena, "the default of $%s", name),
                               .old_rule = old->origin,
                               .new_rule = new->origin,
                           });
    }
}

static const struct path_rule *checkout_at(const struct policy *policy, const char *path)
{
    FOR_EACH(rule, policy->paths)
        if (rule->kind == PATH_CHECKOUT && strcmp(policy_text(policy, rule->path), path) == 0)
            return rule;
    return NULL;
}

static bool changes_files(const struct policy *policy)
{
    FOR_EACH(rule, policy->paths)
        if (kind_writes_host(rule->kind) || kind_is_draft(rule->kind))
            return true;
    return false;
}

/*
 * `checkout` both grants and protects, so to add it and to drop it are each a widening. Any
 * writable tree may turn out to be the checkout, through a parameter or a link. A boundary
 * that says `optional` admits the rule without demanding it.
 */
void compare_checkouts(struct pass *pass)
{
    FOR_EACH(new, pass->new->paths) {
        const char *path = policy_text(pass->new, new->path);
        if (new->kind == PATH_CHECKOUT && checkout_at(pass->old, path) == NULL)
            pass_loosened(
                pass,
                arena_format(pass->arena,
                             "the repository and hooks of %s, and the user's git settings", path),
                ORIGIN_BASELINE, new->origin);
    }
    FOR_EACH(old, pass->old->paths) {
        if (old->kind != PATH_CHECKOUT || !changes_files(pass->new) ||
            (pass->conditions != NULL && (old->flags & RULE_OPTIONAL)))
            continue;
        const char *path = policy_text(pass->old, old->path);
        const struct path_rule *new = checkout_at(pass->new, path);
        if (new == NULL || ((RULE_BEST_EFFORT | RULE_OPTIONAL) & new->flags & ~old->flags))
            pass_loosened(pass, arena_format(pass->arena, "the protection of git in %s", path),
                          old->origin, ORIGIN_OF(new));
    }
}

static void note_value(struct pass *pass, const char *name, origin_id old, origin_id new)
{
    const char *warning = variable_warning(pass->arena, name);
    if (warning == NULL || !pass->swapped)
        pass_add(pass,
                 (struct finding){.effect = warning != NULL ? EFFECT_FLAGGED : EFFECT_NEUTRAL,
                                  .subject = arena_format(pass->arena, "the value of %s", name),
                                  .note = warning,
                                  .old_rule = old,
                                  .new_rule = new});
}

/* A value that the policy sets gives the workload nothing that it could not set itself. */
void compare_variables(struct pass *pass)
{
    FOR_EACH(new, pass->new->variables) {
        const char *name = policy_text(pass->new, new->name);
        const struct variable *old = variable_named(pass->old, name);
        if (new->kind == VARIABLE_PASS && (old == NULL || old->kind != VARIABLE_PASS))
            pass_add(pass, (struct finding){.witness = witness_of(pass->arena, "env", name, NULL),
                                            .old_rule = ORIGIN_OF(old),
                                            .new_rule = new->origin});
        else if (old == NULL || old->kind != new->kind ||
                 !text_is_unchanged(pass, old->value, new->value))
            note_value(pass, name, ORIGIN_OF(old), new->origin);
    }
    FOR_EACH(old, pass->old->variables) {
        const char *name = policy_text(pass->old, old->name);
        if (old->kind == VARIABLE_SET && variable_named(pass->new, name) == NULL)
            note_value(pass, name, old->origin, ORIGIN_BASELINE);
    }
}

void compare_limits(struct pass *pass)
{
    FOR_EACH(old, pass->old->limits) {
        const struct limit *new = policy_limit(pass->new, old->kind);
        if (new == NULL || new->value > old->value || (RULE_BEST_EFFORT & new->flags & ~old->flags))
            pass_loosened(
                pass, arena_format(pass->arena, "the limit on %s", limit_formats[old->kind].name),
                old->origin, ORIGIN_OF(new));
        else if ((new->grace != old->grace || ((new->flags ^ old->flags) & RULE_KILL_LARGEST)))
            pass_add(pass, (struct finding){.effect = EFFECT_NEUTRAL,
                                            .subject = arena_format(
                                                pass->arena, "what happens at the limit on %s",
                                                limit_formats[old->kind].name),
                                            .old_rule = old->origin,
                                            .new_rule = new->origin});
    }
}
