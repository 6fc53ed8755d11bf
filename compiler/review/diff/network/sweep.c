/* This file finds the cells: by name or by address first, and then by port. */
#include <stdlib.h>
#include <string.h>

#include "compiler/base/order.h"
#include "compiler/review/diff/network/compare_network.h"
#include "enforcer/lib/match/host.h"

typedef unsigned __int128 address_number;

/* Memory that each host's sweep uses again, with room for all rules. */
struct sweep {
    struct host_comparer *comparer;
    struct sided_rule *covering;
    size_t count;
    struct cell cell;
};

static struct sweep sweep_open(struct host_comparer *comparer)
{
    const struct pass *pass = comparer->pass;
    const size_t room = pass->old->hosts.count + pass->new->hosts.count + pass->old->secrets.count +
                        pass->new->secrets.count;
    struct sweep sweep = {
        comparer, arena_alloc(pass->arena, room, sizeof(struct sided_rule)), 0, {}};
    for (enum side side = OLD; side < SIDES; side++) {
        sweep.cell.rules[side] = arena_alloc(pass->arena, room, sizeof(struct host_rule));
        sweep.cell.budgets[side] = arena_alloc(pass->arena, room, sizeof(struct rule_budget));
    }
    return sweep;
}

static int compare_ports(const void *left, const void *right)
{
    const struct sided_rule *a = left;
    const struct sided_rule *b = right;
    return FIRST_ORDER(ORDER(a->rule->port_low, b->rule->port_low),
                       ORDER(a->rule->origin, b->rule->origin));
}

/* Drops the rules that end before the cell, and ends the cell with the first of the others. */
static void trim(struct cell *cell, enum side side)
{
    size_t kept = 0;
    for (size_t i = 0; i < cell->counts[side]; i++) {
        const struct host_rule rule = cell->rules[side][i];
        if (rule.port_high < cell->sample.port_low)
            continue;
        cell->rules[side][kept++] = rule;
        if (rule.port_high < cell->last_port)
            cell->last_port = rule.port_high;
    }
    cell->counts[side] = kept;
}

static void sweep_ports(struct sweep *sweep, struct target sample)
{
    struct cell *cell = &sweep->cell;
    qsort(sweep->covering, sweep->count, sizeof(*sweep->covering), compare_ports);
    cell->sample = sample;
    cell->sample.has_port = true;
    cell->counts[OLD] = cell->counts[NEW] = 0;
    size_t next = 0;
    for (uint32_t port = 1; port <= UINT16_MAX; port = cell->last_port + 1) {
        for (; next < sweep->count && sweep->covering[next].rule->port_low <= port; next++) {
            const struct sided_rule *starting = &sweep->covering[next];
            cell->rules[starting->side][cell->counts[starting->side]++] = *starting->rule;
        }
        cell->sample.port_low = cell->sample.port_high = port;
        cell->last_port =
            next < sweep->count ? sweep->covering[next].rule->port_low - 1 : UINT16_MAX;
        if (port == RESOLVER_PORT) /* which on loopback is unlike its neighbours */
            cell->last_port = port;
        trim(cell, OLD);
        trim(cell, NEW);
        if (cell->counts[OLD] + cell->counts[NEW] > 0)
            compare_cell(sweep->comparer, cell);
    }
}

struct named {
    uint32_t kind;
    const char *name;
    struct sided_rule rule;
};
typedef TABLE(struct named) name_index;

static int compare_named(const void *left, const void *right)
{
    const struct named *a = left;
    const struct named *b = right;
    return FIRST_ORDER(strcmp(a->name, b->name), ORDER(a->kind, b->kind));
}

static const struct named *find(name_index index, uint32_t kind, const char *name)
{
    const struct named wanted = {.kind = kind, .name = name};
    return bsearch(&wanted, index.items, index.count, sizeof(wanted), compare_named);
}

static void gather(struct sweep *sweep, name_index index, uint32_t kind, const char *name)
{
    const struct named *found = find(index, kind, name);
    if (found == NULL)
        return;
    const struct named *rule = found;
    while (rule > index.items && compare_named(rule - 1, found) == 0)
        rule--;
    for (; rule < index.items + index.count && compare_named(rule, found) == 0; rule++)
        sweep->covering[sweep->count++] = rule->rule;
}

/* A name that only `*` covers. */
static const char *beneath_no_wildcard(struct arena *arena, name_index index)
{
    const char *name = "other.example";
    for (size_t number = 2; find(index, HOST_NAME, name) != NULL ||
                            find(index, HOST_WILDCARD, strchr(name, '.') + 1) != NULL;
         number++)
        name = arena_format(arena, "other.example%zu", number);
    return name;
}

/* A name beneath a wildcard that no rule spells. */
static const char *unnamed(struct arena *arena, name_index index, const char *suffix)
{
    if (*suffix == '\0')
        return beneath_no_wildcard(arena, index);
    const char *name = arena_format(arena, "other.%s", suffix);
    for (size_t number = 2; find(index, HOST_NAME, name) != NULL; number++)
        name = arena_format(arena, "other%zu.%s", number, suffix);
    return name;
}

static const struct host_rule *secret_as_rule(struct arena *arena, const struct secret_rule *secret)
{
    struct host_rule *rule = arena_alloc(arena, 1, sizeof(*rule));
    *rule = (struct host_rule){
        secret->origin,           secret->name, HOST_NAME, RULE_DENY, .port_low = secret->port,
        .port_high = secret->port};
    return rule;
}

void sweep_names(struct host_comparer *comparer)
{
    const struct pass *pass = comparer->pass;
    name_index index = {0};
    for (enum side side = OLD; side < SIDES; side++) {
        const struct policy *policy = &pass->bundles[side]->policy;
        FOR_EACH(rule, policy->hosts)
            if (rule->kind == HOST_NAME || rule->kind == HOST_WILDCARD)
                *APPEND(pass->arena, index) =
                    (struct named){rule->kind, policy_text(policy, rule->name), {rule, side}};
        FOR_EACH(secret, policy->secrets)
            *APPEND(pass->arena, index) =
                (struct named){HOST_NAME,
                               policy_text(policy, secret->name),
                               {secret_as_rule(pass->arena, secret), side}};
    }
    if (index.count == 0)
        return;
    qsort((void *)index.items, index.count, sizeof(*index.items), compare_named);

    struct sweep sweep = sweep_open(comparer);
    FOR_EACH(entry, index) {
        if (entry > index.items && compare_named(entry - 1, entry) == 0)
            continue;
        const char *name =
            entry->kind == HOST_NAME ? entry->name : unnamed(pass->arena, index, entry->name);
        sweep.count = 0;
        gather(&sweep, index, HOST_NAME, name);
        for (const char *dot = strchr(name, '.'); dot != NULL; dot = strchr(dot + 1, '.'))
            gather(&sweep, index, HOST_WILDCARD, dot + 1);
        gather(&sweep, index, HOST_WILDCARD, "");
        sweep_ports(&sweep, (struct target){.kind = HOST_NAME, .name = name});
    }
}

/* Here and at the stand-ins, the enforcer answers differently though no rule says so. */
static const struct address_range landmarks[] = {
    IPV4_RANGE(127, 0, 0, 0, 8), {{{[15] = 1}}, ADDRESS_BITS}, IPV4_RANGE(127, 0, 0, 1, 32),
    IPV4_RANGE(0, 0, 0, 0, 32),  IPV4_RANGE(0, 0, 0, 0, 0),    IPV4_RANGE(198, 18, 0, 1, 32),
};
enum {
    LOOPBACK_LANDMARKS = 2 /* the first two are what `localhost` means */
};

/* A range starts at `at` and ends at `last`; without a rule, this is only a place to look. */
struct edge {
    address_number at;
    address_number last;
    struct sided_rule rule;
};
typedef TABLE(struct edge) edge_list;

static void add_range(struct arena *arena, edge_list *edges, struct address_range range,
                      struct sided_rule rule)
{
    address_number first = 0;
    for (size_t i = 0; i < sizeof(range.address.bytes); i++)
        first = first << 8 | range.address.bytes[i];
    const address_number rest =
        range.prefix >= ADDRESS_BITS ? 0 : ~(address_number)0 >> range.prefix;
    *APPEND(arena, *edges) = (struct edge){first & ~rest, first | rest, rule};
    *APPEND(arena, *edges) = (struct edge){.at = (first | rest) + 1};
}

static int compare_edges(const void *left, const void *right)
{
    return ORDER(((const struct edge *)left)->at, ((const struct edge *)right)->at);
}

static edge_list list_edges(const struct pass *pass)
{
    edge_list edges = {0};
    for (size_t i = 0; i < COUNT_OF(landmarks); i++)
        add_range(pass->arena, &edges, landmarks[i], (struct sided_rule){0});
    add_range(pass->arena, &edges, stand_in_network(pass->old), (struct sided_rule){0});
    add_range(pass->arena, &edges, stand_in_network(pass->new), (struct sided_rule){0});
    for (enum side side = OLD; side < SIDES; side++)
        FOR_EACH(rule, pass->bundles[side]->policy.hosts) {
            const struct sided_rule sided = {rule, side};
            if (rule->kind == HOST_ADDRESS)
                add_range(pass->arena, &edges, (struct address_range){rule->address, rule->prefix},
                          sided);
            for (size_t i = 0; rule->kind == HOST_LOCALHOST && i < LOOPBACK_LANDMARKS; i++)
                add_range(pass->arena, &edges, landmarks[i], sided);
        }
    qsort((void *)edges.items, edges.count, sizeof(*edges.items), compare_edges);
    return edges;
}

static void sweep_address(struct sweep *sweep, address_number number, edge_list open)
{
    struct target sample = {.kind = HOST_ADDRESS, .name = "", .prefix = ADDRESS_BITS};
    for (size_t i = sizeof(sample.address.bytes); i-- > 0; number >>= 8)
        sample.address.bytes[i] = (uint8_t)number;
    const struct address reached = address_reached(&sample.address);
    if (!address_within(&reached, &sample.address, ADDRESS_BITS))
        return; /* another spelling of a loopback address */
    sweep->count = 0;
    FOR_EACH(range, open)
        if (host_rule_covers_address(range->rule.rule, &sample.address))
            sweep->covering[sweep->count++] = range->rule;
    sweep_ports(sweep, sample);
}

void sweep_addresses(struct host_comparer *comparer)
{
    const edge_list edges = list_edges(comparer->pass);
    struct edge *open = arena_alloc(comparer->pass->arena, edges.count, sizeof(*open));
    size_t count = 0;
    struct sweep sweep = sweep_open(comparer);
    FOR_EACH(edge, edges) {
        if (edge->rule.rule != NULL)
            open[count++] = *edge;
        if (edge + 1 < edges.items + edges.count && edge[1].at == edge->at)
            continue;
        size_t kept = 0;
        for (size_t i = 0; i < count; i++)
            if (open[i].last >= edge->at)
                open[kept++] = open[i];
        count = kept;
        sweep_address(&sweep, edge->at, (edge_list){open, count});
    }
}
