/* This file settles which rules ask once all are merged, and takes them out again for a review. */
#include "compiler/front/resolve/questions.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/base/order.h"
#include "compiler/front/resolve/resolve_steps.h"

/* Replaces the table with a copy that has only the records for which `kept` holds. */
#define KEEP_ONLY(arena, table, record, kept)                                                      \
    do {                                                                                           \
        const __typeof__(table) all = (table);                                                     \
        (table) = (__typeof__(table)){0};                                                          \
        FOR_EACH(record, all)                                                                      \
            if (kept)                                                                              \
                *APPEND(arena, table) = *(record);                                                 \
    } while (0)

/* The rule that asks with this origin, or with ORIGIN_BASELINE the first that there is. */
static origin_id find_asking(const struct policy *policy, origin_id wanted)
{
    const struct setting *any = policy_setting(policy, SETTING_RUN_ANY_ASKS);
    if (any != NULL && (wanted == ORIGIN_BASELINE || any->origin == wanted))
        return any->origin;
    FOR_EACH(rule, policy->paths)
        if ((rule->flags & RULE_ASK) && (wanted == ORIGIN_BASELINE || rule->origin == wanted))
            return rule->origin;
    FOR_EACH(rule, policy->hosts)
        if ((rule->flags & RULE_ASK) && (wanted == ORIGIN_BASELINE || rule->origin == wanted))
            return rule->origin;
    FOR_EACH(rule, policy->requests)
        if ((rule->flags & RULE_ASK) && (wanted == ORIGIN_BASELINE || rule->origin == wanted))
            return rule->origin;
    return ORIGIN_BASELINE;
}

bool origin_asks(const struct policy *policy, origin_id origin)
{
    return origin != ORIGIN_BASELINE && policy_setting(policy, SETTING_ASKS) != NULL &&
           find_asking(policy, origin) == origin;
}

static void give_way_to_run_any(struct resolver *resolver, origin_id plain)
{
    struct policy *policy = resolver->policy;
    const struct setting *asks = policy_setting(policy, SETTING_RUN_ANY_ASKS);
    if (asks != NULL)
        *APPEND(resolver->arena, resolver->result->redundancies) =
            (struct redundancy){asks->origin, plain};
    KEEP_ONLY(resolver->arena, policy->settings, setting, setting->kind != SETTING_RUN_ANY_ASKS);
    FOR_EACH(rule, policy->paths) {
        if (rule->flags & RULE_ASK)
            *APPEND(resolver->arena, resolver->result->redundancies) =
                (struct redundancy){rule->origin, plain};
        ((struct path_rule *)rule)->flags &= ~RULE_ASK;
    }
}

static bool is_for_same_site(const struct policy *policy, const struct host_rule *a,
                             const struct host_rule *b)
{
    return a->protocols == PROTOCOL_REQUESTS && b->protocols == PROTOCOL_REQUESTS &&
           a->port_low == b->port_low &&
           strcmp(policy_text(policy, a->name), policy_text(policy, b->name)) == 0;
}

/* A `request` without `ask` for the same host and port, unless one of those says `private`. */
static const struct host_rule *plain_public_request(const struct policy *policy,
                                                    const struct host_rule *asking)
{
    const struct host_rule *found = NULL;
    FOR_EACH(rule, policy->hosts) {
        if (!is_for_same_site(policy, rule, asking) ||
            find_asking(policy, rule->origin) == rule->origin)
            continue;
        if (rule->flags & RULE_PRIVATE)
            return NULL;
        found = rule;
    }
    return found;
}

/* Requests share connections, so a `private` that came with `ask` would serve the others too. */
void check_private_questions(struct resolver *resolver)
{
    const struct policy *policy = resolver->policy;
    FOR_EACH(rule, policy->hosts) {
        if (rule->protocols != PROTOCOL_REQUESTS || !(rule->flags & RULE_PRIVATE) ||
            find_asking(policy, rule->origin) != rule->origin)
            continue;
        const struct host_rule *plain = plain_public_request(policy, rule);
        if (plain != NULL)
            report_conflict(resolver, rule->origin, plain->origin,
                            "`private` holds for every request to a host, asked about or not",
                            "add `private` to the rule that does not ask");
    }
}

static int compare_settings(const void *left, const void *right)
{
    return ORDER(((const struct setting *)left)->kind, ((const struct setting *)right)->kind);
}

void settle_questions(struct resolver *resolver)
{
    struct policy *policy = resolver->policy;
    const struct setting *plain = policy_setting(policy, SETTING_RUN_ANY);
    const struct setting *asks = policy_setting(policy, SETTING_RUN_ANY_ASKS);
    if (plain != NULL)
        give_way_to_run_any(resolver, plain->origin);
    else if (asks != NULL)
        setting_add(resolver, asks->origin, SETTING_RUN_ANY);
    const origin_id first = find_asking(policy, ORIGIN_BASELINE);
    if (first == ORIGIN_BASELINE)
        return;
    setting_add(resolver, first, SETTING_ASKS);
    qsort((void *)policy->settings.items, policy->settings.count, sizeof(struct setting),
          compare_settings);
}

void drop_asked_commands(struct arena *arena, struct bundle *bundle)
{
    struct policy *policy = &bundle->policy;
    if (policy_setting(policy, SETTING_RUN_ANY_ASKS) != NULL)
        KEEP_ONLY(arena, policy->settings, setting,
                  setting->kind != SETTING_RUN_ANY && setting->kind != SETTING_RUN_ANY_ASKS);
    KEEP_ONLY(arena, policy->paths, rule, !(rule->flags & RULE_ASK));
    KEEP_ONLY(arena, bundle->mounts, entry, !(entry->flags & RULE_ASK));
}

void drop_asked_connections(struct arena *arena, struct bundle *bundle)
{
    KEEP_ONLY(arena, bundle->policy.hosts, rule, !(rule->flags & RULE_ASK));
}
