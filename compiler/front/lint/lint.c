/*
 * This file runs every check and issues the warnings. It also holds the checks on parameters,
 * system calls, guards, limits and names.
 */
#include "compiler/front/lint/warnings.h"

#include <string.h>

#include "compiler/front/syscalls/catalog.h"
#include "compiler/front/values/quantity.h"
#include "enforcer/lib/match/call.h"
#include "enforcer/lib/match/guard.h"

static const struct warning_kind kinds[WARNING_IDS] = {
    [WARNING_NO_EFFECT] = {"no-effect", "The rule changes nothing"},
    [WARNING_FUTILE_SYSCALL] = {"futile-syscall", "The kernel refuses the call despite the rule"},
    [WARNING_BARE_COMMAND] = {"bare-command", "A guard misses a start with no argument"},
    [WARNING_UNUSED_PARAM] = {"unused-param", "No rule refers to the parameter"},
    [WARNING_MISSING_LIMIT] = {"missing-limit", "Memory, time or processes have no limit"},
    [WARNING_WRITE_AND_RUN] = {"write-and-run", "A path is both writable and runnable"},
    [WARNING_DENY_RUN_UNDONE] = {"deny-run-undone", "A copy of a denied command could run"},
    [WARNING_WRITABLE_SEARCH_PATH] = {"writable-search-path",
                                      "A directory on the search path is writable"},
    [WARNING_WRITE_SINGLE_FILE] = {"write-single-file", "A single file cannot be saved by rename"},
    [WARNING_LINK_LOCAL_RANGE] = {"link-local-range", "A grant covers link-local addresses"},
    [WARNING_SHARED_SUFFIX] = {"shared-suffix", "A wildcard covers the names of many owners"},
    [WARNING_ANY_HOST] = {"any-host", "Every public host is granted, and nobody is asked"},
    [WARNING_UNKNOWN_METHOD] = {"unknown-method", "The HTTP method may be misspelt"},
    [WARNING_LITERAL_NAME] = {"literal-name", "A name reads like a keyword, and is not one"},
};

const char *rule_text(const struct linter *linter, origin_id origin)
{
    return origin_rule(linter->policy, origin);
}

/* A rule of the standard library cannot be edited, so a reason on its `use` stands for it. */
static bool has_reason(const struct linter *linter, origin_id origin)
{
    while (origin != ORIGIN_BASELINE && origin_is_built_in(linter->resolution, origin))
        origin = linter->policy->origins.items[origin].used_by;
    return linter->policy->origins.items[origin].reason != 0;
}

void warn(struct linter *linter, enum warning_id id, origin_id origin, origin_id other,
          const struct problem *problem)
{
    const origin_id blamed = origin_is_built_in(linter->resolution, origin) ? other : origin;
    if (origin_is_built_in(linter->resolution, blamed) || has_reason(linter, origin) ||
        has_reason(linter, other) || (linter->warned[blamed] & 1U << id))
        return;
    linter->warned[blamed] |= 1U << id;
    report_at_origin(linter->resolution, blamed, problem, &kinds[id]);
}

void warn_no_effect(struct linter *linter, origin_id origin, const char *why, origin_id other)
{
    const char *cited =
        other == ORIGIN_BASELINE
            ? ""
            : arena_format(linter->arena, " %s", origin_cite(linter->resolution, other));
    warn(linter, WARNING_NO_EFFECT, origin, ORIGIN_BASELINE,
         problem_new(linter->arena, "remove it, or say why it stays with `because`",
                     "`%s` has no effect: %s%s", rule_text(linter, origin), why, cited));
}

/* Repeating a grant of another file is no mistake: that file may change, or be used alone. */
static void lint_redundancies(struct linter *linter)
{
    const struct origin *origins = linter->policy->origins.items;
    FOR_EACH(pair, linter->resolution->redundancies) {
        const bool repeats =
            strcmp(rule_text(linter, pair->dropped), rule_text(linter, pair->kept)) == 0;
        if (!repeats || origins[pair->dropped].file == origins[pair->kept].file)
            warn_no_effect(linter, pair->dropped, repeats ? "it repeats" : "it gives way to",
                           pair->kept);
    }
}

static void lint_params(struct linter *linter)
{
    FOR_EACH(param, linter->policy->params)
        if (!linter->resolution->sources.items[param->origin].used)
            warn(linter, WARNING_UNUSED_PARAM, param->origin, ORIGIN_BASELINE,
                 problem_new(linter->arena, "a parameter grants nothing until a rule names it",
                             "no rule refers to `$%s`", policy_text(linter->policy, param->name)));
}

/* A grant and a denial of one name are neighbours in the table. */
static void lint_syscalls(struct linter *linter)
{
    const struct policy *policy = linter->policy;
    for (size_t i = 1; i < policy->syscalls.count; i++) {
        const struct syscall_rule *grant = &policy->syscalls.items[i - 1];
        const struct syscall_rule *denial = &policy->syscalls.items[i];
        if (strcmp(policy_text(policy, grant->name), policy_text(policy, denial->name)) == 0)
            warn_no_effect(linter, grant->origin, "it gives way to", denial->origin);
    }
}

static void lint_futile_calls(struct linter *linter)
{
    FOR_EACH(rule, linter->policy->syscalls) {
        const char *const named[] = {policy_text(linter->policy, rule->name), NULL};
        const struct syscall_group *group = syscall_group_named(named[0]);
        const char *const *call = group != NULL ? group->calls : named;
        while (*call != NULL && futile_call(*call) == NULL)
            call++;
        if (*call != NULL && !(rule->flags & RULE_DENY))
            warn(linter, WARNING_FUTILE_SYSCALL, rule->origin, ORIGIN_BASELINE,
                 problem_new(linter->arena,
                             "name only the calls that the job needs, and do the rest outside",
                             "`%s` fails with EPERM despite `%s`: %s", *call,
                             rule_text(linter, rule->origin), futile_call(*call)));
    }
}

static void lint_guards(struct linter *linter)
{
    FOR_EACH(guard, linter->policy->guards)
        if (guard->kind == GUARD_DENY && guard_matches_any_argument(linter->policy, guard))
            warn(
                linter, WARNING_BARE_COMMAND, guard->origin, ORIGIN_BASELINE,
                problem_new(linter->arena,
                            "`deny run` stops every start; if you mean this, say so with `because`",
                            "`%s` still lets the command start with no argument",
                            rule_text(linter, guard->origin)));
}

static void lint_limits(struct linter *linter)
{
    static const struct {
        enum limit_kind kind;
        bool in_place; /* it works without a cgroup */
        const char *example;
    } wanted[] = {
        {LIMIT_MEMORY, false, "4GiB"},
        {LIMIT_PROCESSES, false, "200"},
        {LIMIT_TIME, true, "30min"},
    };
    const struct rule *header = linter->resolution->header;
    const bool in_place = policy_setting(linter->policy, SETTING_IN_PLACE) != NULL;
    if (header == NULL || header->reason != NULL)
        return;
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        if (policy_limit(linter->policy, wanted[i].kind) != NULL ||
            (in_place && !wanted[i].in_place))
            continue;
        const char *name = limit_formats[wanted[i].kind].name;
        const char *hint = arena_format(
            linter->arena, "add `limit %s %s`, or accept the risk with `ambit 1 because \"...\"`",
            name, wanted[i].example);
        report_at_origin(linter->resolution, ORIGIN_BASELINE,
                         problem_new(linter->arena, hint, "the policy has no limit on %s", name),
                         &kinds[WARNING_MISSING_LIMIT]);
    }
}

static const char *const wholes[] = {"any",        "all",      "anything", "anywhere",
                                     "everything", "internet", "none",     NULL};
static const char *const options[] = {"tcp", "tls",     "http", "https", "udp",
                                      "ech", "private", "ask",  NULL};

static bool is_among(const char *const *words, const char *name)
{
    while (*words != NULL && strcmp(*words, name) != 0)
        words++;
    return *words != NULL;
}

static void warn_literal(struct linter *linter, origin_id origin, const char *what,
                         const char *name, const char *hint)
{
    warn(linter, WARNING_LITERAL_NAME, origin, ORIGIN_BASELINE,
         problem_new(linter->arena, hint, "`%s` is no keyword here: it names one %s, called `%s`",
                     name, what, name));
}

static void lint_host(struct linter *linter, const struct host_rule *rule)
{
    const char *name = policy_text(linter->policy, rule->name);
    if (is_among(options, name))
        warn_literal(linter, rule->origin, "host", name,
                     "an option follows the list of hosts, with no comma before it");
    else if (is_among(wholes, name))
        warn_literal(linter, rule->origin, "host", name,
                     rule->flags & RULE_DENY
                         ? "remove it: a host that no rule allows is refused already"
                         : "list the hosts, or use a wildcard such as `*.example.com`");
}

/* Warns of names that read like words of the language: `connect any` names one host, `any`. */
static void lint_names(struct linter *linter)
{
    const struct policy *policy = linter->policy;
    FOR_EACH(rule, policy->hosts)
        if (rule->kind == HOST_NAME)
            lint_host(linter, rule);
    FOR_EACH(variable, policy->variables) {
        const char *name = policy_text(policy, variable->name);
        if (variable->kind == VARIABLE_PASS && is_among(wholes, name))
            warn_literal(linter, variable->origin, "variable", name,
                         "list the variables that the workload needs");
    }
}

void lint(const struct resolution *resolution)
{
    struct arena *arena = resolution->diagnostics->arena;
    struct linter linter = {
        .arena = arena,
        .resolution = resolution,
        .policy = &resolution->policy,
        .warned = arena_alloc(arena, resolution->sources.count, sizeof(*linter.warned)),
    };
    lint_redundancies(&linter);
    lint_params(&linter);
    lint_syscalls(&linter);
    lint_futile_calls(&linter);
    lint_guards(&linter);
    lint_limits(&linter);
    lint_files(&linter);
    lint_network(&linter);
    lint_suffixes(&linter);
    lint_names(&linter);
    lint_requests(&linter);
}
