/* This file reports rules that are valid alone, but cannot be enforced together. */
#include "compiler/front/resolve/resolve_steps.h"

#include <string.h>

#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/front/values/host_target.h"
#include "enforcer/lib/match/host.h"

static void refuse(struct resolver *resolver, origin_id origin, const char *message,
                   const char *hint)
{
    report_at_origin(resolver->result, origin, &(struct problem){message, hint}, NULL);
}

/* `writes` is the policy with only its `write` rules. A `**` also reaches the trees beneath it. */
static bool reaches_write(const struct policy *policy, const struct policy *writes,
                          const char *path)
{
    const struct path_rule *tree = rule_over_path(policy, path, kinds_where(kind_is_tree));
    const char *descent = strstr(path, "/**/");
    return (tree != NULL && kind_writes_host(tree->kind)) ||
           (descent != NULL &&
            rule_starting_with(writes, path, (size_t)(descent - path) + 1) != NULL);
}

static void check_wildcard_protection(struct resolver *resolver)
{
    const struct policy *policy = resolver->policy;
    struct policy writes = {.texts = policy->texts};
    FOR_EACH(rule, policy->paths)
        if (kind_writes_host(rule->kind))
            *APPEND(resolver->arena, writes.paths) = *rule;

    FOR_EACH(rule, policy->paths) {
        const char *path = policy_text(policy, rule->path);
        if (rule->kind != PATH_PROTECT || (rule->flags & RULE_BEST_EFFORT) || !strchr(path, '*'))
            continue;
        if (reaches_write(policy, &writes, path))
            refuse(resolver, rule->origin,
                   "under `write`, a wildcard cannot protect a file that appears during the run",
                   "add `best-effort` to have such files quarantined afterwards, or use `draft`");
    }
}

static void check_direct(struct resolver *resolver, origin_id direct)
{
    const struct policy *policy = resolver->policy;
    const char *hint = "remove `network direct`, or this rule";
    FOR_EACH(rule, policy->hosts) {
        const struct budget *budget = &rule->budget;
        if (rule->kind == HOST_NAME || rule->kind == HOST_WILDCARD)
            report_conflict(resolver, rule->origin, direct,
                            "without the gate there are only address rules, no names", hint);
        else if (budget->upload != 0 || budget->rate != 0 || budget->total != 0)
            report_conflict(resolver, rule->origin, direct, "only the gate counts budgets", hint);
        else if (rule->flags & RULE_ASK)
            report_conflict(resolver, rule->origin, direct, "only the gate can ask", hint);
    }
    FOR_EACH(secret, policy->secrets)
        report_conflict(resolver, secret->origin, direct, "only the gate holds secrets", hint);
    FOR_EACH(range, policy->stand_in_ranges)
        report_conflict(resolver, range->origin, direct, "only the gate gives names stand-ins",
                        hint);
    const struct limit *bandwidth = policy_limit(policy, LIMIT_BANDWIDTH);
    if (bandwidth != NULL)
        report_conflict(resolver, bandwidth->origin, direct, "only the gate limits bandwidth",
                        hint);
}

/* The workload could never dial the real address, since the sandbox has its own use for it. */
static void check_shadowed(struct resolver *resolver, const struct host_rule *rule)
{
    const struct policy *policy = resolver->policy;
    const struct address self = address_from_ipv4(STAND_IN_SELF);
    const bool shadowed = rule->prefix >= stand_in_network(policy).prefix &&
                          is_in_stand_in_network(policy, &rule->address);
    if (shadowed && policy->stand_in_ranges.count > 0)
        report_conflict(resolver, rule->origin, policy->stand_in_ranges.items->origin,
                        "those addresses stand in for host names", "choose another range");
    else if (rule->prefix == ADDRESS_BITS && address_within(&self, &rule->address, ADDRESS_BITS))
        refuse(resolver, rule->origin, "198.18.0.1 is the sandbox's own address",
               "only `network direct` reaches the real one");
    else if (shadowed)
        refuse(resolver, rule->origin, "the range 198.18.0.0/15 stands in for host names",
               "`network stand-ins RANGE` chooses another");
}

static void check_gated(struct resolver *resolver, const struct host_rule *rule)
{
    if (rule->protocols == PROTOCOL_UDP)
        refuse(resolver, rule->origin, "`udp` needs `network direct`",
               "the gate relays TCP only, and answers the lookups of allowed names itself");
    if (rule->kind == HOST_ADDRESS)
        check_shadowed(resolver, rule);
    if (rule->kind != HOST_LOCALHOST || (rule->flags & RULE_DENY))
        return;
    if (rule->port_low == RESOLVER_PORT && rule->port_high == RESOLVER_PORT)
        refuse(resolver, rule->origin, "port 53 of the sandbox's loopback is its own resolver",
               "only `network direct` reaches the host's");
    const struct listen_rule *listen = listen_from(resolver->policy, rule->port_low);
    if (listen != NULL && listen->port <= rule->port_high)
        report_conflict(resolver, rule->origin, listen->origin,
                        "one loopback port cannot lead both in and out", "use two ports");
}

/* Rules on one name come by their lowest port, so one pass finds every overlap. */
static void check_inspected_name(struct resolver *resolver, const struct host_rule *rule)
{
    const struct host_rule *connect = NULL; /* the one that reaches the highest port so far */
    const struct host_rule *request = NULL;
    for (; rule != NULL; rule = next_rule_on_name(resolver->policy, rule)) {
        if (rule->flags & RULE_DENY)
            continue;
        if (rule->protocols == PROTOCOL_REQUESTS)
            request = rule;
        else if (connect == NULL || rule->port_high > connect->port_high)
            connect = rule;
        if (request != NULL && connect != NULL && connect->port_low <= request->port_low &&
            request->port_low <= connect->port_high) {
            report_conflict(resolver, request->origin, connect->origin,
                            "`connect` would let every request through", "keep one of the two");
            request = NULL;
        }
    }
}

static void check_network(struct resolver *resolver)
{
    const struct policy *policy = resolver->policy;
    const struct setting *direct = policy_setting(policy, SETTING_NETWORK_DIRECT);
    if (direct != NULL) {
        check_direct(resolver, direct->origin);
        return;
    }
    for (size_t i = 1; i < policy->stand_in_ranges.count; i++)
        report_conflict(resolver, policy->stand_in_ranges.items[0].origin,
                        policy->stand_in_ranges.items[i].origin,
                        "stand-in addresses come from one range", "keep one of the two rules");
    FOR_EACH(rule, policy->hosts) {
        check_gated(resolver, rule);
        if (rule->kind == HOST_NAME &&
            rule == first_rule_on_name(policy, HOST_NAME, policy_text(policy, rule->name)))
            check_inspected_name(resolver, rule);
    }
}

static void check_secrets(struct resolver *resolver)
{
    const struct policy *policy = resolver->policy;
    FOR_EACH(secret, policy->secrets) {
        const struct variable *variable =
            variable_named(policy, policy_text(policy, secret->variable));
        if (variable != NULL)
            report_conflict(resolver, secret->origin, variable->origin,
                            "one variable would have two values", "keep one of the two rules");
        const request_rules requests =
            requests_on_host(policy, policy_text(policy, secret->name), secret->port);
        FOR_EACH(rule, requests)
            if (strcmp(policy_text(policy, rule->method), "TRACE") == 0) {
                report_conflict(resolver, secret->origin, rule->origin,
                                "TRACE would send the secret back", "remove the TRACE rule");
                break;
            }
    }
}

static void refuse_in_place(struct resolver *resolver, origin_id origin, const char *needed)
{
    const char *hint = origin_is_built_in(resolver->result, origin)
                           ? "`use std/in-place` is the base for this mode"
                           : "move the rule to the outer sandbox's policy";
    refuse(resolver, origin,
           arena_format(resolver->arena, "this rule needs %s, which `isolation in-place` lacks",
                        needed),
           hint);
}

static bool needs_mounts(const struct policy *policy, const struct path_rule *rule)
{
    if (!kind_info(rule->kind)->in_place)
        return true;
    /* Landlock cannot take a right away beneath a grant. */
    return kind_is_read_only_tree(rule->kind) &&
           rule_over_path(policy, policy_text(policy, rule->path), kinds_where(kind_writes_host)) !=
               NULL;
}

/*
 * These two return what a rule needs that `isolation in-place` lacks, or NULL. They list the kinds
 * that work there, so that a new kind is refused.
 */
static const char *setting_needs(uint32_t kind)
{
    if (kind == SETTING_RUN_ANY || kind == SETTING_IN_PLACE || kind == SETTING_SHARED_NETWORK ||
        kind == SETTING_KILL_LARGEST || kind == SETTING_GRACE || kind == SETTING_ECH ||
        kind == SETTING_ANY_HOST || kind == SETTING_ASKS || kind == SETTING_REQUEST_UPLOAD)
        return NULL; /* the last four come with a rule that is refused */
    if (kind == SETTING_RUN_ANY_ASKS)
        return "a watcher of its own";
    return kind == SETTING_NETWORK_DIRECT || kind == SETTING_REQUIRE_EBPF ? "eBPF" : "mounts";
}

static const char *limit_needs(uint32_t kind)
{
    if (kind == LIMIT_TIME || kind == LIMIT_OUTPUT || kind == LIMIT_OPEN_FILES ||
        kind == LIMIT_FILE_SIZE)
        return NULL;
    return kind == LIMIT_BANDWIDTH ? "the gate" : "a cgroup";
}

static void check_in_place(struct resolver *resolver)
{
    const struct policy *policy = resolver->policy;
    FOR_EACH(rule, policy->paths)
        if (needs_mounts(policy, rule))
            refuse_in_place(resolver, rule->origin, "mounts");
        else if (rule->flags & RULE_ASK)
            refuse_in_place(resolver, rule->origin, "a watcher of its own");
    FOR_EACH(rule, policy->images)
        refuse_in_place(resolver, rule->origin, "mounts");
    FOR_EACH(rule, policy->places)
        refuse_in_place(resolver, rule->origin, "mounts");
    FOR_EACH(rule, policy->hosts)
        refuse_in_place(resolver, rule->origin, "the gate");
    FOR_EACH(rule, policy->listens)
        if (listen_starts_rule(policy, rule))
            refuse_in_place(resolver, rule->origin, "the gate");
    FOR_EACH(rule, policy->secrets)
        refuse_in_place(resolver, rule->origin, "the gate");
    FOR_EACH(range, policy->stand_in_ranges)
        refuse_in_place(resolver, range->origin, "the gate");
    FOR_EACH(guard, policy->guards)
        refuse_in_place(resolver, guard->origin, "a watcher of its own");
    FOR_EACH(setting, policy->settings)
        if (setting_needs(setting->kind) != NULL)
            refuse_in_place(resolver, setting->origin, setting_needs(setting->kind));
    FOR_EACH(limit, policy->limits)
        if (limit_needs(limit->kind) != NULL && !(limit->flags & RULE_BEST_EFFORT))
            refuse_in_place(resolver, limit->origin, limit_needs(limit->kind));
}

void check_conflicts(struct resolver *resolver)
{
    if (!check_own_kernel(resolver))
        return;
    if (policy_setting(resolver->policy, SETTING_IN_PLACE) != NULL) {
        check_in_place(resolver);
        return;
    }
    check_places(resolver);
    check_wildcard_protection(resolver);
    check_network(resolver);
    check_secrets(resolver);
}
