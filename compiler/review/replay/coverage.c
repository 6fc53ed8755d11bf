/* This file lists the grants that no run used, and the rules that records cannot put to a test. */
#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/review/replay/steps.h"

/* In this order, a later one overrules an earlier one for a whole module. */
enum use {
    USE_NOT_JUDGED,
    USE_NONE,
    USE_SOME
};

struct coverage {
    struct replay *replay;
    const struct policy *policy;
    enum use *uses; /* for each origin */
};

/* Nobody can take one rule out of a standard module, so its `use` rule stands for all of them. */
static void note_grant(const struct coverage *coverage, origin_id origin, bool can_tell)
{
    const enum use use = coverage->replay->is_used[origin] ? USE_SOME
                         : can_tell                        ? USE_NONE
                                                           : USE_NOT_JUDGED;
    while (origin != ORIGIN_BASELINE && origin_is_standard(coverage->policy, origin))
        origin = coverage->policy->origins.items[origin].used_by;
    if (coverage->uses[origin] < use)
        coverage->uses[origin] = use;
}

static void add_unused(struct replay *replay)
{
    const struct policy *policy = replay->host_view->policy;
    const struct coverage coverage = {
        replay, policy, arena_alloc(&replay->scratch, policy->origins.count, sizeof(enum use))};
    const bool has_connections = replay->runs_without_connections < replay->runs;
    FOR_EACH(rule, policy->paths)
        if (rule->kind == PATH_RUN || kind_is_tree(rule->kind) || rule->kind == PATH_DEVICE)
            note_grant(&coverage, rule->origin, rule->kind == PATH_RUN || replay->traced_runs > 0);
    FOR_EACH(rule, policy->paths)
        if (rule->kind == PATH_CHECKOUT) { /* which protects, and so is never one too many */
            replay->is_used[rule->origin] = true;
            note_grant(&coverage, rule->origin, true);
        }
    if (policy_setting(policy, SETTING_RUN_ANY) != NULL)
        note_grant(&coverage, policy_setting(policy, SETTING_RUN_ANY)->origin, true);
    FOR_EACH(rule, policy->hosts)
        if (!(rule->flags & RULE_DENY))
            note_grant(&coverage, rule->origin, has_connections);
    FOR_EACH(rule, policy->requests)
        if (!(rule->flags & RULE_DENY))
            note_grant(&coverage, rule->origin, has_connections);
    FOR_EACH(rule, policy->listens)
        note_grant(&coverage, rule->origin, has_connections);
    for (origin_id origin = 1; origin < policy->origins.count; origin++)
        if (coverage.uses[origin] == USE_NONE)
            findings_add(&replay->findings, FINDING_UNUSED,
                         (struct finding){.action = origin_rule(policy, origin), .origin = origin});
}

static void add_unknown(struct replay *replay, bool holds, const char *sentence, origin_id origin,
                        uint64_t count)
{
    if (holds)
        findings_add(&replay->findings, FINDING_UNKNOWN,
                     (struct finding){sentence, origin, .count = count});
}

void replay_add_coverage(struct replay *replay)
{
    static const char rate[] = "Records are not timed finely enough to be put to a `rate`";
    const struct policy *policy = replay->host_view->policy;
    const uint64_t untraced = replay->runs - replay->traced_runs;
    add_unused(replay);
    add_unknown(replay, untraced > 0, "A run had no `--trace`, so its files were not recorded",
                ORIGIN_BASELINE, untraced);
    add_unknown(replay, replay->runs_without_connections > 0,
                "A run had `network direct` or `shared-network`, so its allowed connections were "
                "not recorded",
                ORIGIN_BASELINE, replay->runs_without_connections);
    FOR_EACH(guard, policy->guards)
        add_unknown(replay, guard->kind == GUARD_RATE, rate, guard->origin, 0);
    FOR_EACH(rule, policy->hosts)
        add_unknown(replay, rule->budget.rate != 0, rate, rule->origin, 0);
    FOR_EACH(rule, policy->requests) {
        add_unknown(replay, rule->budget.rate != 0, rate, rule->origin, 0);
        add_unknown(replay, rule->budget.upload != 0,
                    "The bytes of single requests are not recorded", rule->origin, 0);
    }
    add_unknown(replay, true,
                "No log shows allowed system calls, loaded libraries, Unix sockets, variables or "
                "secrets, nor the interpreter of a script that this host lacks",
                ORIGIN_BASELINE, 0);
}
