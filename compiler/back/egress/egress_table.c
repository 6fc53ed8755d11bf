/* This file turns the answers of `match_dial` into entries of the longest-prefix table. */
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/back/egress/egress_table.h"
#include "enforcer/lib/match/host.h"

_Static_assert((int)TABLE_REFUSED == ROUTE_REFUSED && (int)TABLE_INSIDE == ROUTE_INSIDE &&
                   (int)TABLE_OUT == ROUTE_OUT,
               "the table stores routes");

enum {
    PORT_BITS = 16,
    PORTS = 1 << PORT_BITS
};

typedef TABLE(uint32_t) port_list;

/* Ports from `first` on that have had the same answer so far. */
struct span {
    uint32_t class;
    uint16_t transport;
    uint32_t first;
    struct table_value value;
};

/* Covers the span up to `end` with aligned blocks. A refusal with no rule needs no entry. */
static void add_span(struct egress_table *table, const struct span *span, uint32_t end)
{
    if (span->value.answer == TABLE_REFUSED && span->value.origin == ORIGIN_BASELINE)
        return;
    for (uint32_t port = span->first; port < end;) {
        uint32_t free_bits = (uint32_t)__builtin_ctz(port | PORTS);
        while (port + (1U << free_bits) > end)
            free_bits--;
        struct table_key *key = APPEND(table->arena, table->keys);
        key->bits = KEY_PORT_BITS + PORT_BITS - free_bits;
        key->kind = KEY_PORT;
        key->class = span->class;
        key->transport = span->transport;
        key->port = htons((uint16_t)port);
        *APPEND(table->arena, table->values) = span->value;
        port += 1U << free_bits;
    }
}

static int compare_ports(const void *left, const void *right)
{
    return (int)*(const uint32_t *)left - (int)*(const uint32_t *)right;
}

static int compare_first_ports(const void *left, const void *right)
{
    return compare_ports(&((const struct host_rule *)left)->port_low,
                         &((const struct host_rule *)right)->port_low);
}

static void add_edges(struct arena *arena, port_list *edges, uint32_t low, uint32_t high)
{
    *APPEND(arena, *edges) = low;
    if (high + 1 < PORTS)
        *APPEND(arena, *edges) = high + 1;
}

/* The ports at which the answer may change, in rising order. */
static port_list find_edges(struct arena *arena, const struct policy *policy,
                            const struct address *sample, host_rules rules)
{
    port_list edges = {0};
    add_edges(arena, &edges, 0, PORTS - 1);
    FOR_EACH(rule, rules)
        add_edges(arena, &edges, rule->port_low, rule->port_high);
    if (address_classify(sample) == ADDRESS_LOOPBACK) {
        add_edges(arena, &edges, RESOLVER_PORT, RESOLVER_PORT);
        FOR_EACH(rule, policy->listens)
            add_edges(arena, &edges, rule->port, rule->port);
    }
    qsort((void *)edges.items, edges.count, sizeof(*edges.items), compare_ports);
    return edges;
}

static size_t drop_ended(struct host_rule *rules, size_t count, uint32_t port)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (rules[i].port_high >= port)
            rules[kept++] = rules[i];
    return kept;
}

/* Asks at each edge, showing `match_dial` only the rules on that port to keep the work linear. */
static void add_routes(struct egress_table *table, struct span span, const struct address *sample,
                       host_rules rules)
{
    const enum protocol transport = span.transport == IPPROTO_UDP ? PROTOCOL_UDP : PROTOCOL_TCP;
    const port_list edges = find_edges(table->arena, &table->bundle->policy, sample, rules);
    struct host_rule *active = arena_alloc(table->arena, rules.count, sizeof(*active));
    struct bundle narrowed = *table->bundle;
    narrowed.policy.hosts.items = active;
    size_t count = 0;
    size_t next = 0;
    FOR_EACH(port, edges) {
        if (port > edges.items && *port == port[-1])
            continue;
        while (next < rules.count && rules.items[next].port_low <= *port)
            active[count++] = rules.items[next++];
        count = drop_ended(active, count, *port);
        narrowed.policy.hosts.count = count;

        struct table_value value = {0};
        value.answer = match_dial(&narrowed, sample, (uint16_t)*port, transport, &value.origin);
        if (value.answer != span.value.answer || value.origin != span.value.origin) {
            add_span(table, &span, *port);
            span.first = *port;
            span.value = value;
        }
    }
    add_span(table, &span, PORTS);
}

void table_add_class(struct egress_table *table, struct address_range range,
                     const struct address *sample, host_rules rules)
{
    if (table->keys.count > TABLE_MAX_ENTRIES)
        return;
    const uint32_t class = ++table->classes;
    struct table_key *key = APPEND(table->arena, table->keys);
    key->bits = KEY_ADDRESS_BITS + range.prefix;
    key->kind = KEY_ADDRESS;
    memcpy(key->address, range.address.bytes, sizeof(key->address));
    *APPEND(table->arena, table->values) = (struct table_value){.answer = class};

    if (rules.count > 0)
        qsort((void *)rules.items, rules.count, sizeof(*rules.items), compare_first_ports);
    add_routes(table, (struct span){.class = class, .transport = IPPROTO_TCP}, sample, rules);
    add_routes(table, (struct span){.class = class, .transport = IPPROTO_UDP}, sample, rules);
}

void table_add_listens(struct egress_table *table)
{
    FOR_EACH(rule, table->bundle->policy.listens) {
        const struct span span = {CLASS_LISTEN, IPPROTO_TCP, rule->port, {TABLE_OUT, rule->origin}};
        add_span(table, &span, rule->port + 1);
    }
}
