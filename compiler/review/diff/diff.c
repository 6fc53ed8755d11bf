/* This file runs a comparison, one area of rules after another, and collects its findings. */
#include "compiler/review/diff/diff.h"

#include "compiler/base/text.h"
#include "compiler/front/resolve/questions.h"
#include "compiler/front/values/identifier.h"
#include "compiler/review/diff/pass.h"
#include <string.h>

static const struct {
    const char *name;
    void (*compare)(struct pass *pass);
} areas[] = {
    {"mode", compare_modes},        {"parameters", compare_params},
    {"places", compare_places},     {"files", compare_all_files},
    {"git", compare_checkouts},     {"guards", compare_guards},
    {"network", compare_network},   {"environment", compare_variables},
    {"syscalls", compare_syscalls}, {"limits", compare_limits},
};

static const char *format_witness(struct arena *arena, phrase words)
{
    struct buffer text = {.arena = arena};
    FOR_EACH(word, words) {
        buffer_add(&text, word == words.items ? "" : " ");
        buffer_add(&text, word_spelling(arena, *word));
    }
    return buffer_text(&text);
}

void pass_add(struct pass *pass, struct finding finding)
{
    if (finding.effect == (pass->swapped ? EFFECT_UNPROVEN : EFFECT_NEUTRAL))
        return;
    if (finding.note == NULL && finding.witness.words.count > 0 &&
        origin_asks(pass->new, finding.new_rule))
        finding.note = "the wider side allows it only after a person's yes";
    if (pass->swapped) {
        const origin_id rule = finding.old_rule;
        finding.old_rule = finding.new_rule;
        finding.new_rule = rule;
        finding.effect = finding.effect == EFFECT_WIDER ? EFFECT_NARROWER : finding.effect;
    }
    finding.area = pass->area;
    if (finding.subject == NULL)
        finding.subject = format_witness(pass->arena, finding.witness.words);
    *APPEND(pass->arena, pass->result->findings) = finding;
    pass->result->counts[finding.effect]++;
}

void pass_loosened(struct pass *pass, const char *subject, origin_id old_rule, origin_id new_rule)
{
    pass_add(pass,
             (struct finding){.subject = subject, .old_rule = old_rule, .new_rule = new_rule});
}

bool text_is_unchanged(const struct pass *pass, text_id old, text_id new)
{
    return strcmp(policy_text(pass->old, old), policy_text(pass->new, new)) == 0;
}

struct witness witness_of(struct arena *arena, const char *first, const char *second,
                          const char *third)
{
    struct witness witness = {0};
    *APPEND(arena, witness.words) = first;
    *APPEND(arena, witness.words) = second;
    if (third != NULL)
        *APPEND(arena, witness.words) = third;
    return witness;
}

uint64_t uses_within(uint32_t count, uint32_t period, uint32_t window)
{
    return period == 0 ? UINT64_MAX : count * (((uint64_t)window + period - 1) / period);
}

static struct pass pass_between(struct arena *arena, const struct bundle *old,
                                const struct bundle *new, struct comparison *result)
{
    return (struct pass){.arena = arena,
                         .bundles = {old, new},
                         .old = &old->policy,
                         .new = &new->policy,
                         .result = result};
}

static void run_pass(struct pass *pass)
{
    for (size_t i = 0; i < COUNT_OF(areas); i++) {
        pass->area = areas[i].name;
        areas[i].compare(pass);
    }
}

struct comparison diff_widenings(struct arena *arena, const struct bundle *old,
                                 const struct bundle *new)
{
    struct comparison result = {.old = old, .new = new};
    struct pass pass = pass_between(arena, old, new, &result);
    run_pass(&pass);
    return result;
}

/* A policy that passes the plain comparison needs no condition, and so gets none. */
struct comparison diff_within(struct arena *arena, const struct bundle *boundary,
                              const struct bundle *policy)
{
    struct comparison result = diff_widenings(arena, boundary, policy);
    struct pass pass =
        pass_between(arena, boundary_for(arena, boundary, &policy->policy), policy, &result);
    pass.conditions = &result.conditions;
    if (diff_answer(&result) != DIFF_NO_WIDER) {
        result = (struct comparison){.old = boundary, .new = policy};
        run_pass(&pass);
    }
    /* A boundary that was itself compiled within another passes that one's conditions on. */
    FOR_EACH(condition, boundary->conditions)
        (void)condition_add(&pass, (struct condition){policy_text(pass.old, condition->inner),
                                                      policy_text(pass.old, condition->outer),
                                                      condition->kind == CONDITION_NOT_BENEATH,
                                                      policy_text(pass.old, condition->rule)});
    return result;
}

void diff_add_narrowings(struct arena *arena, struct comparison *comparison)
{
    struct pass pass = pass_between(arena, comparison->new, comparison->old, comparison);
    pass.swapped = true;
    run_pass(&pass);
}

enum diff_answer diff_answer(const struct comparison *comparison)
{
    if (comparison->counts[EFFECT_WIDER] > 0)
        return DIFF_WIDER;
    return comparison->counts[EFFECT_UNPROVEN] > 0 ? DIFF_UNPROVEN : DIFF_NO_WIDER;
}
