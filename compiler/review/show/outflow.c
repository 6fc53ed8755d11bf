/*
 * The gate charges a byte to every rule that matches it. So a grant is bounded if some rule with
 * `upload` matches all that the grant does, and the sum of the outermost such rules bounds the run.
 * This file finds those rules, and lists each way out that has none.
 */
#include "compiler/review/show/outflow.h"

#include <inttypes.h>
#include <string.h>

#include "compiler/base/text.h"
#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/front/values/quantity.h"
#include "enforcer/lib/match/address.h"
#include "enforcer/lib/match/host.h"
#include "enforcer/lib/match/http_rules.h"

/* A `connect` rule, or a `request` rule with the rule on its host. */
struct exit {
    struct host_rule host;
    const struct request_rule *request;
    struct budget budget;
    bool asks;
    const char *name; /* as the enforcer's functions take it: `*.suffix` for a wildcard */
};

typedef TABLE(struct exit) exit_list;

static exit_list list_exits(struct arena *arena, const struct policy *policy)
{
    exit_list exits = {0};
    FOR_EACH(rule, policy->hosts) {
        const char *name = policy_text(policy, rule->name);
        if (!(rule->flags & RULE_DENY) && rule->protocols != PROTOCOL_REQUESTS)
            *APPEND(arena, exits) = (struct exit){
                *rule, NULL, rule->budget, rule->flags & RULE_ASK,
                arena_format(arena, "%s%s", host_wildcard_prefix(rule->kind, name), name)};
    }
    FOR_EACH(rule, policy->requests) {
        const struct host_rule host = {rule->origin, rule->name, HOST_NAME, .port_low = rule->port,
                                       .port_high = rule->port};
        *APPEND(arena, exits) = (struct exit){host, rule, rule->budget, rule->flags & RULE_ASK,
                                              policy_text(policy, rule->name)};
    }
    return exits;
}

static bool covers_host(const struct policy *policy, const struct host_rule *outer,
                        const struct exit *inner)
{
    const struct host_rule *host = &inner->host;
    if (outer->port_low > host->port_low || outer->port_high < host->port_high)
        return false;
    if (host->kind == HOST_LOCALHOST || outer->kind == HOST_LOCALHOST)
        return host->kind == outer->kind;
    if (host->kind == HOST_ADDRESS)
        return outer->prefix <= host->prefix && host_rule_covers_address(outer, &host->address);
    return host_rule_covers_name(policy, outer, inner->name);
}

static bool covers_requests(const struct policy *policy, const struct request_rule *outer,
                            const struct exit *inner)
{
    const char *pattern = policy_text(policy, outer->path);
    const struct http_request sample = {inner->name, (uint16_t)inner->request->port,
                                        policy_text(policy, inner->request->method),
                                        policy_text(policy, inner->request->path)};
    const size_t length = strcspn(pattern, "*");
    return strncmp(pattern, sample.target, length + (pattern[length] != '*')) == 0 &&
           request_rule_covers(policy, outer, &sample);
}

/* A rule with `ask` counts only what was asked about under a rule of its own kind. */
static bool counts_all_of(const struct policy *policy, const struct exit *outer,
                          const struct exit *inner)
{
    if (outer->asks && (!inner->asks || (outer->request == NULL) != (inner->request == NULL)))
        return false;
    if (outer->request == NULL)
        return covers_host(policy, &outer->host, inner);
    return inner->request != NULL && covers_requests(policy, outer->request, inner);
}

/* Of two rules that match the same, the smaller budget counts. */
static bool is_outermost(const struct policy *policy, exit_list bounded, const struct exit *exit)
{
    FOR_EACH(other, bounded) {
        const bool is_tighter = other->budget.upload != exit->budget.upload
                                    ? other->budget.upload < exit->budget.upload
                                    : other < exit;
        if (other != exit && counts_all_of(policy, other, exit) &&
            (is_tighter || !counts_all_of(policy, exit, other)))
            return false;
    }
    return true;
}

/* It stops at the most that JSON can hold. */
static uint64_t sum_of_budgets(const struct policy *policy, exit_list bounded)
{
    uint64_t sum = 0;
    FOR_EACH(exit, bounded)
        if (is_outermost(policy, bounded, exit))
            sum = exit->budget.upload > INT64_MAX - sum ? INT64_MAX : sum + exit->budget.upload;
    return sum;
}

static void add_item(struct summary *summary, origin_id origin, const char *amount)
{
    const char *text =
        arena_format(summary->arena, "%s `%s`", amount, origin_rule(summary->policy, origin));
    *APPEND(summary->arena, summary->topics[TOPIC_SENDS].items) =
        (struct summary_item){text, origin, false};
}

/* The gate looks a name up before it sends any byte, so the name is charged to no `upload`. */
static void add_lookups(struct summary *summary, exit_list exits, const struct exit *wildcard)
{
    uint64_t total = UINT64_MAX;
    FOR_EACH(other, exits)
        if (other->budget.total != 0 && other->budget.total < total &&
            counts_all_of(summary->policy, other, wildcard))
            total = other->budget.total;
    add_item(summary, wildcard->host.origin,
             total == UINT64_MAX
                 ? "unbounded DNS names through"
                 : arena_format(summary->arena, "%" PRIu64 " DNS names through", total));
}

static void add_exit(struct summary *summary, exit_list exits, exit_list bounded,
                     const struct exit *exit)
{
    bool is_bounded = exit->budget.upload != 0;
    for (size_t i = 0; i < bounded.count && !is_bounded; i++)
        is_bounded = counts_all_of(summary->policy, &bounded.items[i], exit);
    if (!is_bounded)
        add_item(summary, exit->host.origin,
                 exit->asks ? "unbounded after a yes through" : "unbounded through");
    else if (exit->host.kind == HOST_WILDCARD && !exit->asks)
        add_lookups(summary, exits, exit);
}

static void add_ways_without_budgets(struct summary *summary)
{
    const struct policy *policy = summary->policy;
    const struct setting *shared = policy_setting(policy, SETTING_SHARED_NETWORK);
    if (shared != NULL)
        add_item(summary, shared->origin, "unbounded through");
    FOR_EACH(rule, policy->listens)
        if (listen_starts_rule(policy, rule))
            add_item(summary, rule->origin, "unbounded through");
    FOR_EACH(rule, policy->paths)
        if (rule->kind == PATH_SOCKET || rule->kind == PATH_DEVICE)
            add_item(summary, rule->origin, "unbounded through");
}

void outflow_describe(struct summary *summary)
{
    struct arena *arena = summary->arena;
    struct topic *topic = &summary->topics[TOPIC_SENDS];
    const exit_list exits = list_exits(arena, summary->policy);
    exit_list bounded = {0};
    FOR_EACH(exit, exits)
        if (exit->budget.upload != 0)
            *APPEND(arena, bounded) = *exit;

    /* The sum comes first, but its words depend on what follows. */
    const uint64_t sum = sum_of_budgets(summary->policy, bounded);
    if (sum != 0)
        *APPEND(arena, topic->items) = (struct summary_item){0};
    FOR_EACH(exit, exits)
        add_exit(summary, exits, bounded, exit);
    add_ways_without_budgets(summary);
    const bool is_all = topic->items.count == (sum != 0) && sum != INT64_MAX;
    summary->most_sent = is_all ? (int64_t)sum : -1;
    if (sum != 0)
        ((struct summary_item *)topic->items.items)->text = arena_format(
            arena, "%s %s %s", sum == INT64_MAX ? "over" : "at most",
            quantity_format(arena, QUANTITY_BYTES, sum), is_all ? "in all" : "under budgets");
}
