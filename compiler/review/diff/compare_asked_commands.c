/*
 * The comparison of files takes `run ... ask` for a grant, and so compares the most that each side
 * can allow. This file compares what may start without a question, by leaving those rules out.
 */
#include <string.h>

#include "compiler/front/resolve/questions.h"
#include "compiler/review/diff/pass.h"

static bool asks_about_commands(const struct policy *policy)
{
    FOR_EACH(rule, policy->paths)
        if (rule->flags & RULE_ASK)
            return true;
    return policy_setting(policy, SETTING_RUN_ANY_ASKS) != NULL;
}

/* `run ... ask` also lets a file be read and loaded, and nobody is asked about that. */
static bool is_about_another_right(const struct finding *finding)
{
    return finding->witness.words.count > 0 && strcmp(finding->witness.words.items[0], "run") != 0;
}

static bool is_known(const struct pass *pass, const struct finding *finding)
{
    const enum effect effect = pass->swapped ? EFFECT_NARROWER : finding->effect;
    FOR_EACH(known, pass->result->findings)
        if (known->effect == effect && strcmp(known->subject, finding->subject) == 0)
            return true;
    return false;
}

static bool is_run_rule(const struct policy *policy, origin_id origin)
{
    return has_prefix(policy_text(policy, policy->origins.items[origin].rule), "run ");
}

void compare_asked_commands(struct pass *pass)
{
    if (!asks_about_commands(pass->old))
        return;
    struct bundle unasked[SIDES] = {*pass->bundles[OLD], *pass->bundles[NEW]};
    drop_asked_commands(pass->arena, &unasked[OLD]);
    drop_asked_commands(pass->arena, &unasked[NEW]);
    struct comparison found = {0};
    compare_files(&(struct pass){.arena = pass->arena,
                                 .bundles = {&unasked[OLD], &unasked[NEW]},
                                 .old = &unasked[OLD].policy,
                                 .new = &unasked[NEW].policy,
                                 .result = &found,
                                 .conditions = pass->conditions});
    FOR_EACH(finding, found.findings) {
        /* A rule is blamed only once, so any finding may stand for its right to start a file. */
        if (is_known(pass, finding) ||
            (is_about_another_right(finding) && !is_run_rule(pass->new, finding->new_rule)))
            continue;
        struct finding noted = *finding;
        noted.note = noted.note != NULL ? noted.note : NOTE_UNASKED;
        pass_add(pass, noted);
    }
}
