/* The egress back end: checks that each rule can hold, then builds the table and the programs. */
#include "compiler/backend/backend.h"
#include "compiler/backend/egress/egress.h"
#include "enforcer/base/gate_start.h"
#include "enforcer/match/host.h"

static bool lies_within(const struct host_rule *rule, struct address_range range)
{
    return rule->kind == HOST_ADDRESS && rule->prefix >= range.prefix &&
           address_within(&rule->address, &range.address, range.prefix);
}

static bool is_all_loopback(const struct host_rule *rule)
{
    return lies_within(rule, (struct address_range)IPV4_RANGE(127, 0, 0, 0, 8)) ||
           lies_within(rule, (struct address_range)IPV4_RANGE(0, 0, 0, 0, 32)) ||
           lies_within(rule, (struct address_range){.prefix = ADDRESS_BITS - 1});
}

/* Returns NULL, or why the rule would not do what it says. */
static const char *rule_problem(const struct host_rule *rule, bool direct)
{
    const struct address_range stand_ins = {address_from_ipv4(STAND_IN_NETWORK),
                                            IPV4_PREFIX + STAND_IN_PREFIX};
    if (direct && (rule->kind == HOST_NAME || rule->kind == HOST_WILDCARD))
        return "`network direct` has no gate to check names; give an address or a range";
    if (rule->flags & RULE_DENY)
        return NULL;
    if (is_all_loopback(rule))
        return "an address never grants the host's loopback; use `connect localhost:PORT`";
    if (direct)
        return NULL;
    if (rule->protocols & PROTOCOL_UDP)
        return "the gate carries only TCP; `udp` needs `network direct`";
    if (lies_within(rule, stand_ins))
        return "inside the sandbox, 198.18.0.0/15 stands in for host names; connect by name, or "
               "use `network direct`";
    if (rule->kind == HOST_LOCALHOST && rule->port_low == RESOLVER_PORT &&
        rule->port_high == RESOLVER_PORT)
        return "port 53 of the sandbox's loopback is its own resolver; to reach the host's, use "
               "`network direct`";
    return NULL;
}

static const char *build(struct arena *arena, struct bundle *bundle, bool direct)
{
    struct egress_table table = {.arena = arena, .bundle = bundle};
    const char *problem = egress_add_names(&table, bundle);
    if (problem != NULL)
        return problem;
    egress_add_ranges(&table);
    if (direct)
        table_add_listens(&table);
    if (table.keys.count > TABLE_MAX_ENTRIES)
        return arena_format(arena,
                            "the network rules need more than %d table entries; join ports into "
                            "ranges, and addresses into networks",
                            TABLE_MAX_ENTRIES);

    bundle->ebpf_keys.items = (const uint8_t *)table.keys.items;
    bundle->ebpf_keys.count = table.keys.count * sizeof(*table.keys.items);
    bundle->ebpf_values.items = (const uint8_t *)table.values.items;
    bundle->ebpf_values.count = table.values.count * sizeof(*table.values.items);
    return egress_add_programs(arena, bundle, table.keys.count);
}

const struct backend_fault *backend_egress(struct arena *arena, struct bundle *bundle)
{
    const struct policy *policy = &bundle->policy;
    const bool direct = policy_setting(policy, SETTING_NETWORK_DIRECT) != NULL;
    if (!direct && !policy_has_network(policy))
        return NULL;

    struct backend_fault *fault = arena_alloc(arena, 1, sizeof(*fault));
    FOR_EACH(rule, policy->hosts) {
        *fault = (struct backend_fault){rule->origin, rule_problem(rule, direct)};
        if (fault->message != NULL)
            return fault;
    }
    /* A problem of size has no one rule, and is shown at the last. */
    fault->message = build(arena, bundle, direct);
    return fault->message != NULL ? fault : NULL;
}
