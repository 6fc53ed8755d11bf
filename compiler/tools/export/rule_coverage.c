/* This file records which rules an export keeps and which it loses, and prints the losses. */
#include "compiler/tools/export/rule_coverage.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/base/order.h"
#include "compiler/front/values/quantity.h"
#include "enforcer/lib/bundle/rules.h"
#include "enforcer/lib/match/path_kinds.h"

/* The kinds of loss that are named after neither a path rule of one word nor a limit. */
static const char *const kinds[] = {
    "all",          "image",   "loader",    "node",         "param",   "deny-run", "path",
    "guard",        "connect", "listen",    "deny-connect", "request", "secret",   "network",
    "deny-syscall", "syscall", "isolation", "require",      "env",     "setenv",
};

const char *loss_kind_at(size_t index)
{
    if (index < COUNT_OF(kinds))
        return kinds[index];
    index -= COUNT_OF(kinds);
    for (uint32_t kind = 0; kind < MOUNT_KINDS; kind++)
        if (kind_is_rule(kind) && kind != PATH_DENY_RUN && index-- == 0)
            return kind_info(kind)->name;
    return index < LIMIT_KINDS ? limit_formats[index].name : NULL;
}

struct rule_coverage coverage_open(struct arena *arena, const struct policy *policy)
{
    return (struct rule_coverage){.arena = arena,
                                  .policy = policy,
                                  .assessed =
                                      arena_alloc(arena, policy->origins.count, sizeof(bool))};
}

void coverage_keep(struct rule_coverage *coverage, origin_id origin)
{
    coverage->assessed[origin] = true;
}

/* A rule's first word; but `deny run` is `deny-run`, and `limit time` is `time`. */
static const char *kind_of(const struct rule_coverage *coverage, origin_id origin)
{
    const char *rule = policy_text(coverage->policy, coverage->policy->origins.items[origin].rule);
    const bool denies = has_prefix(rule, "deny ");
    if (denies || has_prefix(rule, "limit "))
        rule = strchr(rule, ' ') + 1;
    return arena_format(coverage->arena, "%s%.*s", denies ? "deny-" : "", (int)strcspn(rule, " "),
                        rule);
}

void coverage_lose(struct rule_coverage *coverage, origin_id origin, enum loss_effect effect,
                   const char *why)
{
    /* The only paths with no rule of their own are the policy's files, which a launch protects. */
    const char *kind = origin == ORIGIN_BASELINE ? "protect" : kind_of(coverage, origin);
    coverage->assessed[origin] = true;
    *APPEND(coverage->arena, coverage->losses) = (struct loss){origin, kind, effect, why};
}

void coverage_widen_baseline(struct rule_coverage *coverage, const char *kind, const char *why)
{
    *APPEND(coverage->arena, coverage->losses) =
        (struct loss){ORIGIN_BASELINE, kind, LOSS_WIDER, why};
}

void coverage_note(struct rule_coverage *coverage, const char *note)
{
    *APPEND(coverage->arena, coverage->notes) = note;
}

static int compare_causes(const struct loss *a, const struct loss *b)
{
    return FIRST_ORDER(ORDER(a->effect, b->effect), strcmp(a->kind, b->kind),
                       strcmp(a->why, b->why));
}

static int compare_losses(const void *left, const void *right)
{
    const struct loss *a = left;
    const struct loss *b = right;
    return FIRST_ORDER(compare_causes(a, b), ORDER(a->origin, b->origin));
}

static bool holds_rules(const struct section_format *format)
{
    const size_t member = format->table - offsetof(struct bundle, policy);
    return member < sizeof(struct policy) && member != offsetof(struct policy, origins) &&
           format->fields[0].type == FIELD_ORIGIN;
}

static void lose_unassessed(struct rule_coverage *coverage, const struct section_format *format)
{
    const char *member =
        (const char *)coverage->policy + format->table - offsetof(struct bundle, policy);
    const struct raw_table *table = (const struct raw_table *)member;
    for (size_t i = 0; i < table->count; i++) {
        origin_id origin;
        memcpy(&origin, (const char *)table->items + i * format->record_size, sizeof(origin));
        if (origin != ORIGIN_BASELINE && !coverage->assessed[origin])
            coverage_lose(coverage, origin, LOSS_WIDER, "the target has nothing like it");
    }
}

void coverage_close(struct rule_coverage *coverage)
{
    for (size_t i = 0; i < SECTION_IDS; i++)
        if (holds_rules(bundle_section(i)))
            lose_unassessed(coverage, bundle_section(i));
    if (coverage->losses.count > 0)
        qsort((void *)coverage->losses.items, coverage->losses.count, sizeof(struct loss),
              compare_losses);
}

void coverage_print(const struct rule_coverage *coverage, FILE *out)
{
    const struct loss *previous = NULL;
    FOR_EACH(loss, coverage->losses) {
        const bool same_cause = previous != NULL && compare_causes(previous, loss) == 0;
        if (!same_cause)
            (void)fprintf(out, "%s [%s]: %s\n", loss->effect == LOSS_WIDER ? "wider" : "narrower",
                          loss->kind, shown(coverage->arena, loss->why));
        char rule[8192];
        if (loss->origin != ORIGIN_BASELINE && !(same_cause && previous->origin == loss->origin))
            (void)fprintf(out, "    %s\n",
                          shown(coverage->arena,
                                policy_cite(coverage->policy, loss->origin, rule, sizeof(rule))));
        previous = loss;
    }
    FOR_EACH(note, coverage->notes)
        (void)fprintf(out, "note: %s\n", shown(coverage->arena, *note));
}

static bool lists(text_list list, const char *word)
{
    FOR_EACH(item, list)
        if (strcmp(*item, word) == 0)
            return true;
    return false;
}

const char *coverage_unaccepted(const struct rule_coverage *coverage, text_list accepted)
{
    struct buffer text = {.arena = coverage->arena};
    text_list named = {0};
    FOR_EACH(loss, coverage->losses) {
        if (lists(accepted, "all") || lists(accepted, loss->kind) || lists(named, loss->kind))
            continue;
        buffer_add(&text, named.count == 0 ? "" : ",");
        buffer_add(&text, loss->kind);
        *APPEND(coverage->arena, named) = loss->kind;
    }
    return buffer_text(&text);
}
