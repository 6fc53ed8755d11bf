/*
 * This file gives each name and wildcard its stand-in addresses. A denial beneath a granted
 * wildcard gets its own too, so that all names that share a block are covered by the same rules.
 */
#include <string.h>

#include "compiler/back/egress/egress_table.h"
#include "compiler/front/resolve/rule_lookup.h"
#include "enforcer/lib/match/host.h"

enum {
    FIRST_NAME = 2, /* the default range starts with the network's address and the sandbox's */
    LARGEST_BLOCK = 4096,
    SMALLEST_BLOCK = 4
};

struct pattern {
    const struct host_rule *rule; /* one that spells it */
    host_rules covering;
};
typedef TABLE(struct pattern) pattern_list;

static void collect_rules(struct arena *arena, const struct policy *policy, enum host_kind kind,
                          const char *name, host_rules *rules)
{
    for (const struct host_rule *rule = first_rule_on_name(policy, kind, name); rule != NULL;
         rule = next_rule_on_name(policy, rule))
        *APPEND(arena, *rules) = *rule;
}

static host_rules rules_covering(struct arena *arena, const struct policy *policy,
                                 const struct host_rule *pattern)
{
    host_rules rules = {0};
    const char *name = policy_text(policy, pattern->name);
    collect_rules(arena, policy, pattern->kind, name, &rules);
    for (const char *dot = strchr(name, '.'); dot != NULL; dot = strchr(dot + 1, '.'))
        collect_rules(arena, policy, HOST_WILDCARD, dot + 1, &rules);
    if (strchr(name, '.') != NULL || (pattern->kind == HOST_WILDCARD && *name != '\0'))
        collect_rules(arena, policy, HOST_WILDCARD, "", &rules);
    return rules;
}

static bool has_grant(host_rules rules)
{
    FOR_EACH(rule, rules)
        if (!(rule->flags & RULE_DENY))
            return true;
    return false;
}

/* Returns false if the rules overlap so much that no table could hold them. */
static bool find_patterns(struct arena *arena, const struct policy *policy, pattern_list *patterns)
{
    size_t overlaps = 0;
    FOR_EACH(rule, policy->hosts) {
        if ((rule->kind != HOST_NAME && rule->kind != HOST_WILDCARD) ||
            rule != first_rule_on_name(policy, rule->kind, policy_text(policy, rule->name)))
            continue;
        const host_rules covering = rules_covering(arena, policy, rule);
        overlaps += covering.count;
        if (overlaps > TABLE_MAX_ENTRIES)
            return false;
        if (has_grant(covering))
            *APPEND(arena, *patterns) = (struct pattern){rule, covering};
    }
    return true;
}

/* Each block starts on a multiple of its size, to be one prefix. Returns whether all fit. */
static bool lay_out(pattern_list patterns, const struct address_range *network, uint32_t block,
                    struct stand_in *stand_ins)
{
    const uint32_t first = address_to_ipv4(&network->address);
    const uint32_t room = 1U << (ADDRESS_BITS - network->prefix);
    uint32_t next = FIRST_NAME;
    for (size_t i = 0; i < patterns.count && next <= room; i++) {
        const struct host_rule *rule = patterns.items[i].rule;
        const uint32_t count = rule->kind == HOST_WILDCARD ? block : 1;
        next = (next + count - 1) & ~(count - 1);
        stand_ins[i] = (struct stand_in){rule->name, rule->kind, first + next, count};
        next += count;
    }
    return next <= room;
}

const char *egress_add_names(struct egress_table *table, struct bundle *bundle)
{
    pattern_list patterns = {0};
    if (!find_patterns(table->arena, &bundle->policy, &patterns))
        return "too many names lie beneath wildcards that have many rules; use port ranges";

    const struct address_range network = stand_in_network(&bundle->policy);
    struct stand_in *stand_ins = arena_alloc(table->arena, patterns.count, sizeof(*stand_ins));
    for (uint32_t block = LARGEST_BLOCK; !lay_out(patterns, &network, block, stand_ins); block /= 2)
        if (block == SMALLEST_BLOCK)
            return "the names and wildcards need more stand-in addresses than their range has; "
                   "replace some with a wider wildcard, or widen it with `network stand-ins`";
    bundle->stand_ins.items = stand_ins;
    bundle->stand_ins.count = patterns.count;

    for (size_t i = 0; i < patterns.count; i++) {
        const struct address_range range = {address_from_ipv4(stand_ins[i].first),
                                            ADDRESS_BITS -
                                                (uint32_t)__builtin_ctz(stand_ins[i].count)};
        table_add_class(table, range, &range.address, patterns.items[i].covering);
    }
    return NULL;
}
