/* These checks warn about the rules on paths and commands. */
#include "compiler/front/lint/warnings.h"

#include <string.h>

#include "compiler/base/text.h"
#include "compiler/front/values/path_syntax.h"
#include "enforcer/lib/match/path_kinds.h"

static const char *path_of(const struct linter *linter, const struct path_rule *rule)
{
    return policy_text(linter->policy, rule->path);
}

/* The rule that makes the path writable, or NULL. */
static const struct path_rule *writer_of(const struct policy *policy, const char *path)
{
    const struct path_rule *tree = rule_over_path(policy, path, kinds_where(kind_is_tree));
    if (tree == NULL || !kind_info(tree->kind)->writable ||
        rule_over_path(policy, path, KIND(PROTECT) | KIND(HIDE)) != NULL)
        return NULL;
    return tree;
}

struct overlap {
    origin_id runner;
    origin_id writer; /* ORIGIN_BASELINE if there is no overlap */
};

/* How the workload could write a program at the rule's path and then start it. */
static struct overlap overlap_at(const struct linter *linter, const struct path_rule *rule)
{
    const struct policy *policy = linter->policy;
    const char *path = path_of(linter, rule);
    const bool is_code = kind_is_code(rule->kind);
    const struct path_rule *writer =
        is_code || kind_is_tree(rule->kind) ? writer_of(policy, path) : NULL;
    if (writer == NULL || rule_over_path(policy, path, KIND(DENY_RUN)) != NULL)
        return (struct overlap){0};
    /* A host's program beneath an empty scratch tree is mounted there read-only. */
    if (is_code && kind_is_scratch(writer->kind) && strcmp(path, path_of(linter, writer)) != 0)
        return (struct overlap){0};

    const struct path_rule *runner =
        is_code ? rule : rule_over_path(policy, path, kinds_where(kind_is_code));
    const struct setting *any = policy_setting(policy, SETTING_RUN_ANY);
    if (runner == NULL && any == NULL)
        return (struct overlap){0};
    return (struct overlap){runner != NULL ? runner->origin : any->origin, writer->origin};
}

static void lint_overlaps(struct linter *linter)
{
    const struct resolution *resolution = linter->resolution;
    origin_id writer = ORIGIN_BASELINE;
    FOR_EACH(rule, linter->policy->paths) {
        const struct overlap overlap = overlap_at(linter, rule);
        if (overlap.writer == ORIGIN_BASELINE)
            continue;
        writer = overlap.writer;
        warn(linter, WARNING_WRITE_AND_RUN, overlap.runner, overlap.writer,
             problem_new(linter->arena, "`protect` the programs, or accept the risk with `because`",
                         "the workload can run any code that it writes: %s meets %s",
                         origin_cite(resolution, overlap.runner),
                         origin_cite(resolution, overlap.writer)));
    }
    FOR_EACH(rule, linter->policy->paths)
        if (rule->kind == PATH_DENY_RUN && writer != ORIGIN_BASELINE)
            warn(linter, WARNING_DENY_RUN_UNDONE, rule->origin, ORIGIN_BASELINE,
                 problem_new(linter->arena,
                             "list the commands that may run, or accept the risk with `because`",
                             "a copy of `%s` would run from the writable tree of %s",
                             path_of(linter, rule), origin_cite(resolution, writer)));
}

static void lint_search_path(struct linter *linter)
{
    FOR_EACH(directory, linter->policy->search) {
        const char *path = policy_text(linter->policy, directory->path);
        const struct path_rule *writer = writer_of(linter->policy, path);
        if (writer != NULL && kind_writes_host(writer->kind))
            warn(linter, WARNING_WRITABLE_SEARCH_PATH, directory->origin, writer->origin,
                 problem_new(linter->arena,
                             "`protect` the directory, or accept the risk with `because`",
                             "`%s` is searched for commands and is writable, so one run can choose "
                             "what a command's name means in the next",
                             path));
    }
}

static void lint_single_file(struct linter *linter, const struct path_rule *rule)
{
    const char *path = path_of(linter, rule);
    if (kind_writes_host(rule->kind) && name_suggests_file(path_last_component(path)))
        warn(linter, WARNING_WRITE_SINGLE_FILE, rule->origin, ORIGIN_BASELINE,
             problem_new(linter->arena,
                         "grant its directory, or say with `because` that it is written in place",
                         "`%s` looks like a single file; editors and many tools save by renaming "
                         "a new file over it, which will fail",
                         path));
}

static void lint_overruled(struct linter *linter, const struct path_rule *rule)
{
    const struct policy *policy = linter->policy;
    const char *path = path_of(linter, rule);
    if (kind_is_denial(rule->kind))
        return;
    const unsigned winners = KIND(HIDE) | (rule->kind == PATH_RUN ? KIND(DENY_RUN) : 0);
    const struct path_rule *winner = rule_over_path(policy, path, winners);
    if (winner != NULL)
        warn_no_effect(linter, rule->origin, "it gives way to", winner->origin);
    winner = kind_writes_host(rule->kind) ? rule_over_path(policy, path, KIND(PROTECT)) : NULL;
    if (winner != NULL)
        warn_no_effect(linter, rule->origin, "the path stays read-only under", winner->origin);
}

static void lint_question(struct linter *linter, const struct path_rule *rule)
{
    char *above = arena_format(linter->arena, "%s", path_of(linter, rule));
    for (char *slash; (rule->flags & RULE_ASK) && (slash = strrchr(above, '/')) != NULL;) {
        *slash = '\0';
        const struct path_rule *plain =
            rule_on_path(linter->policy, *above == '\0' ? "/" : above, KIND(RUN));
        if (plain != NULL && !(plain->flags & RULE_ASK))
            warn_no_effect(linter, rule->origin, "nobody is asked about what is granted by",
                           plain->origin);
    }
}

static bool is_granted_by_name(const struct policy *policy, const char *command)
{
    return rule_on_path(policy, command, KIND(RUN)) != NULL;
}

/* A parameter may name any directory, so only what holds for every value is reported. */
static void lint_idle_narrowing(struct linter *linter)
{
    const struct policy *policy = linter->policy;
    bool writes = false;
    bool runs_paths = policy_setting(policy, SETTING_RUN_ANY) != NULL;
    FOR_EACH(rule, policy->paths) {
        const bool own = !origin_is_built_in(linter->resolution, rule->origin);
        writes |= kind_writes_host(rule->kind) || kind_is_draft(rule->kind);
        runs_paths |= own && rule->kind == PATH_RUN && strchr("/~$", *path_of(linter, rule));
    }
    FOR_EACH(rule, policy->paths)
        if (rule->kind == PATH_PROTECT && !writes)
            warn_no_effect(linter, rule->origin, "no rule makes a host's path writable",
                           ORIGIN_BASELINE);
    FOR_EACH(guard, policy->guards) {
        const char *command = policy_text(policy, guard->command);
        if (!runs_paths && !is_granted_by_name(policy, command) &&
            !is_granted_by_name(policy, path_last_component(command)))
            warn_no_effect(linter, guard->origin, "no `run` rule names the command",
                           ORIGIN_BASELINE);
    }
}

void lint_files(struct linter *linter)
{
    lint_overlaps(linter);
    lint_search_path(linter);
    lint_idle_narrowing(linter);
    FOR_EACH(rule, linter->policy->paths) {
        lint_single_file(linter, rule);
        lint_overruled(linter, rule);
        lint_question(linter, rule);
    }
}
