/*
 * This file chooses standard modules by what they grant on this host. Only `std/base` is known by
 * name.
 */
#include <string.h>

#include "compiler/front/load/standard_library.h"
#include "compiler/tools/learn/propose/needs.h"
#include "compiler/tools/learn/propose/propose.h"

enum {
    /* A module must save one rule for each so many commands that it allows. */
    COMMANDS_A_RULE = 10
};

struct fit {
    const char *name;
    size_t commands; /* that it allows */
    size_t saved;    /* files that no longer need a rule */
    bool leads;      /* the job ran the first command that it names */
};

static size_t count_needs(const struct proposal *proposal)
{
    size_t count = 0;
    FOR_EACH(use, proposal->record->uses)
        count += (use->kind == USE_LOAD ||
                  (use->kind == USE_RUN && strcmp(use->spelt, use->path) == 0)) &&
                 use_needs_rule(proposal, use);
    return count;
}

static bool has_run(const struct record *record, const char *path)
{
    FOR_EACH(use, record->uses)
        if (use->kind == USE_RUN && path_within(use->path, path))
            return true;
    return false;
}

static bool use_module(struct proposal *proposal, const char *name)
{
    FOR_EACH(unit, proposal->compiled->units.list)
        if (strcmp(unit->tree->source->name, name) == 0)
            return false;
    return proposal_add(proposal, (struct proposed){.keyword = "use", .word = name});
}

/* The rules of the module alone: merging with others would change their origins. */
static struct fit measure_alone(const struct proposal *proposal, const char *name)
{
    struct fit fit = {.name = name};
    const char *text = arena_format(proposal->arena, "ambit 1\nuse %s\n", name);
    const struct compilation *alone =
        compile_text(proposal->arena, proposal->path, text, strlen(text), ARCH_NATIVE);
    const struct policy *policy = &alone->bundle.policy;
    if (alone->bytes == NULL || policy->settings.count + policy->hosts.count > 0)
        return fit;

    const struct path_rule *first = NULL;
    FOR_EACH(rule, policy->paths) {
        fit.commands += rule->kind == PATH_RUN;
        if (rule->kind == PATH_RUN && (first == NULL || rule->origin < first->origin) &&
            strcmp(policy_text(policy, policy->origins.items[rule->origin].file), name) == 0)
            first = rule;
    }
    FOR_EACH(grant, proposal->view.grants)
        if (first != NULL && grant->entry.kind == PATH_RUN &&
            strcmp(policy_text(proposal_policy(proposal), grant->entry.path),
                   policy_text(policy, first->path)) == 0)
            fit.leads |= has_run(proposal->record, grant->path);
    return fit;
}

/* Of the modules that fit, the one that allows the fewest commands; or NULL. */
static const char *narrowest_fit(struct proposal *proposal)
{
    const size_t needs = count_needs(proposal);
    struct fit best = {.commands = SIZE_MAX};
    for (const struct module *module = library; needs > 0 && module->name != NULL; module++) {
        if (!use_module(proposal, module->name))
            continue;
        struct fit fit = measure_alone(proposal, module->name);
        const size_t left = count_needs(proposal);
        fit.saved = left < needs ? needs - left : 0;
        proposal_drop_last(proposal);
        if (fit.leads && fit.saved * COMMANDS_A_RULE >= fit.commands &&
            fit.commands < best.commands)
            best = fit;
    }
    return best.name;
}

void propose_modules(struct proposal *proposal)
{
    for (const char *name; (name = narrowest_fit(proposal)) != NULL;)
        if (!use_module(proposal, name))
            return;
}

void propose_base(struct proposal *proposal)
{
    const size_t needs = count_needs(proposal);
    if (use_module(proposal, "std/base") && proposal->extends && count_needs(proposal) >= needs)
        proposal_drop_last(proposal);
}
