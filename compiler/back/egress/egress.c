/* The egress back end turns the network rules into eBPF programs and the table that they read. */
#include "compiler/back/backend.h"
#include "compiler/back/egress/egress_table.h"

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

void egress_without_rules(struct arena *arena, struct bundle *bundle)
{
    (void)build(arena, bundle, false); /* only a rule can make it fail */
}

const struct backend_fault *backend_egress(struct arena *arena, struct bundle *bundle)
{
    const struct policy *policy = &bundle->policy;
    const bool direct = policy_setting(policy, SETTING_NETWORK_DIRECT) != NULL;
    if (!direct && !policy_has_network(policy))
        return NULL;

    struct backend_fault *fault = arena_alloc(arena, 1, sizeof(*fault));
    /* A problem of size has no one rule, and is shown at the last. */
    if (policy->hosts.count > 0)
        fault->origin = policy->hosts.items[policy->hosts.count - 1].origin;
    fault->message = build(arena, bundle, direct);
    return fault->message != NULL ? fault : NULL;
}
