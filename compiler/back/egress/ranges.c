/*
 * This file makes a class of each address range. Ranges nest, so the longest prefix finds the right
 * one.
 */
#include <stdlib.h>
#include <string.h>

#include "compiler/back/egress/egress_table.h"
#include "enforcer/lib/match/host.h"

/* Here and at the stand-ins, `match_dial` may answer differently though no rule says so. */
static const struct address_range landmarks[] = {
    IPV4_RANGE(127, 0, 0, 0, 8), {{{[15] = 1}}, ADDRESS_BITS},  IPV4_RANGE(127, 0, 0, 1, 32),
    IPV4_RANGE(0, 0, 0, 0, 0),   IPV4_RANGE(198, 18, 0, 1, 32),
};
enum {
    LOOPBACK_LANDMARKS = 2 /* the first two are what `localhost` means */
};
_Static_assert(STAND_IN_SELF == (198U << 24 | 18 << 16 | 1), "the landmarks spell it out");

struct node {
    struct address_range range;
    const struct host_rule *rule; /* NULL for a landmark */
};
typedef TABLE(struct node) node_list;

/* Puts each range before those within it. */
static int compare_nodes(const void *left, const void *right)
{
    const struct address_range *a = &((const struct node *)left)->range;
    const struct address_range *b = &((const struct node *)right)->range;
    const int order = memcmp(a->address.bytes, b->address.bytes, sizeof(a->address.bytes));
    return order != 0 ? order : (int)a->prefix - (int)b->prefix;
}

static bool contains(const struct address_range *outer, const struct address_range *inner)
{
    return outer->prefix <= inner->prefix &&
           address_within(&inner->address, &outer->address, outer->prefix);
}

/* With a gate, these addresses belong to names; a denial of them is about what names resolve to. */
static bool is_among_stand_ins(const struct policy *policy, const struct address_range *range)
{
    const struct address_range all = stand_in_network(policy);
    return contains(&all, range) && policy_setting(policy, SETTING_NETWORK_DIRECT) == NULL;
}

static node_list list_nodes(struct arena *arena, const struct policy *policy)
{
    node_list nodes = {0};
    for (size_t i = 0; i < COUNT_OF(landmarks); i++)
        *APPEND(arena, nodes) = (struct node){landmarks[i], NULL};
    *APPEND(arena, nodes) = (struct node){stand_in_network(policy), NULL};
    FOR_EACH(rule, policy->hosts) {
        const struct address_range range = {rule->address, rule->prefix};
        if (rule->kind == HOST_ADDRESS && !is_among_stand_ins(policy, &range))
            *APPEND(arena, nodes) = (struct node){range, rule};
        for (size_t i = 0; rule->kind == HOST_LOCALHOST && i < LOOPBACK_LANDMARKS; i++)
            *APPEND(arena, nodes) = (struct node){landmarks[i], rule};
    }
    qsort((void *)nodes.items, nodes.count, sizeof(*nodes.items), compare_nodes);
    return nodes;
}

static bool is_set_apart(const struct address *address, const struct address_range *range,
                         const struct address_range *landmark)
{
    return landmark->prefix > range->prefix &&
           address_within(address, &landmark->address, landmark->prefix);
}

static bool is_typical(const struct address *address, const struct address_range *range,
                       const struct address_range *stand_ins)
{
    const struct address reached = address_reached(address);
    if (!address_within(address, &range->address, range->prefix) ||
        !address_within(address, &reached, ADDRESS_BITS))
        return false;
    for (size_t i = 0; i < COUNT_OF(landmarks); i++)
        if (is_set_apart(address, range, &landmarks[i]))
            return false;
    return !is_set_apart(address, range, stand_ins);
}

/*
 * Finds an address that is in no landmark within the range. One of the first three is, or else the
 * first after the stand-ins, unless the range holds only what the programs never look up under it:
 * `::`, `::1` and `0.0.0.0`.
 */
static bool find_sample(const struct policy *policy, const struct address_range *range,
                        struct address *sample)
{
    const struct address_range stand_ins = stand_in_network(policy);
    for (uint8_t step = 0; step < 3; step++) {
        *sample = range->address;
        sample->bytes[sizeof(sample->bytes) - 1] |= step;
        if (is_typical(sample, range, &stand_ins))
            return true;
    }
    *sample = address_from_ipv4(address_to_ipv4(&stand_ins.address) +
                                (1U << (ADDRESS_BITS - stand_ins.prefix)));
    return is_typical(sample, range, &stand_ins);
}

static void add_range(struct egress_table *table, const struct node *enclosing, size_t depth)
{
    const struct address_range *range = &enclosing[depth - 1].range;
    struct address sample;
    if (!find_sample(&table->bundle->policy, range, &sample) ||
        table->keys.count > TABLE_MAX_ENTRIES)
        return;
    host_rules rules = {0};
    for (size_t i = 0; i < depth; i++)
        if (enclosing[i].rule != NULL)
            *APPEND(table->arena, rules) = *enclosing[i].rule;
    table_add_class(table, *range, &sample, rules);
}

void egress_add_ranges(struct egress_table *table)
{
    const node_list nodes = list_nodes(table->arena, &table->bundle->policy);
    struct node *enclosing = arena_alloc(table->arena, nodes.count, sizeof(*enclosing));
    size_t depth = 0;
    for (size_t i = 0; i < nodes.count; i++) {
        while (depth > 0 && !contains(&enclosing[depth - 1].range, &nodes.items[i].range))
            depth--;
        enclosing[depth++] = nodes.items[i];
        if (i + 1 == nodes.count || compare_nodes(&nodes.items[i], &nodes.items[i + 1]) != 0)
            add_range(table, enclosing, depth);
    }
}
