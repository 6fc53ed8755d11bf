/*
 * This file compares the two sides on each cell, and compares the network rules that are not about
 * a host.
 */
#include "compiler/review/diff/network/compare_network.h"

#include "compiler/front/resolve/reach.h"
#include "compiler/front/resolve/rule_lookup.h"

enum {
    PORTS = UINT16_MAX + 1
};

struct outcome {
    uint32_t protocols;
    uint32_t private_protocols;
    origin_id origin;
    bool screened; /* a denial here also stops the names that resolve here */
    bool inspected;
    bool asks;
};

struct policy cell_policy(const struct pass *pass, const struct cell *cell, enum side side)
{
    struct policy policy = pass->bundles[side]->policy;
    policy.hosts.items = cell->rules[side];
    policy.hosts.count = cell->counts[side];
    policy.listens.count = 0; /* no `localhost` grant may share a port with one */
    policy.requests = requests_on_host(&policy, cell->sample.name, cell->sample.port_low);
    policy.secrets.items = NULL;
    policy.secrets.count = 0;
    FOR_EACH(rule, policy.hosts)
        if (rule->protocols == 0)
            *APPEND(pass->arena, policy.secrets) = (struct secret_rule){
                .origin = rule->origin, .name = rule->name, .port = rule->port_low};
    return policy;
}

static struct outcome decide(const struct pass *pass, const struct cell *cell, enum side side)
{
    const struct bundle bundle = {.policy = cell_policy(pass, cell, side)};
    const uint16_t port = (uint16_t)cell->sample.port_low;
    if (cell->sample.kind == HOST_NAME) {
        const struct host_verdict verdict = name_reach(&bundle.policy, cell->sample.name, port);
        return (struct outcome){
            verdict.protocols, verdict.private_protocols, verdict.origin, .asks = verdict.asks,
            .inspected = host_is_inspected(&bundle.policy, cell->sample.name, port)};
    }

    const struct address *address = &cell->sample.address;
    const struct host_verdict verdict = match_address(&bundle.policy, address, port);
    struct outcome outcome = {.origin = verdict.origin, .asks = verdict.asks};
    outcome.screened = verdict.protocols == 0 && verdict.origin != ORIGIN_BASELINE;
    static const enum protocol transports[] = {PROTOCOL_TCP, PROTOCOL_UDP};
    for (size_t i = 0; i < COUNT_OF(transports); i++) {
        origin_id origin = ORIGIN_BASELINE;
        if (match_dial(&bundle, address, port, transports[i], &origin) == ROUTE_OUT)
            outcome.protocols |= transports[i];
    }
    return outcome;
}

static const struct host_rule *rule_in(const struct cell *cell, enum side side, origin_id origin)
{
    for (size_t i = 0; i < cell->counts[side]; i++)
        if (cell->rules[side][i].origin == origin)
            return &cell->rules[side][i];
    return NULL;
}

/* The verdict names the most specific grant, which need not be the one that adds the right. */
static origin_id grant_of(const struct cell *cell, const struct outcome *new, uint32_t gained,
                          uint32_t flags)
{
    const origin_id chosen = new->origin;
    flags |= new->asks ? RULE_ASK : 0;
    origin_id found = chosen;
    for (size_t i = 0; i < cell->counts[NEW]; i++) {
        const struct host_rule *rule = &cell->rules[NEW][i];
        const uint32_t carried =
            protocols_carried(rule->protocols) | (rule->flags & RULE_ECH ? PROTOCOL_ECH : 0);
        if ((rule->flags & (RULE_DENY | RULE_ASK | flags)) != flags || !(carried & gained))
            continue;
        if (rule->origin == chosen)
            return chosen;
        found = rule->origin;
    }
    return found;
}

bool claim_blame(struct host_comparer *comparer, const struct cell *cell,
                 const struct finding *finding)
{
    const struct host_rule *old = rule_in(cell, OLD, finding->old_rule);
    bool *reported = old != NULL && (old->flags & RULE_DENY)
                         ? &comparer->reported[OLD][finding->old_rule]
                         : &comparer->reported[NEW][finding->new_rule];
    const bool known = *reported;
    *reported = true;
    return !known;
}

static const char *protocol_word(const struct cell *cell, uint32_t gained)
{
    if (gained & PROTOCOL_TCP)
        return cell->sample.kind == HOST_NAME ? "tcp" : NULL;
    if (gained & PROTOCOL_UDP)
        return "udp";
    if (gained & PROTOCOL_ECH)
        return "ech";
    return (gained & (PROTOCOL_TLS | PROTOCOL_HTTP)) == PROTOCOL_HTTP ? "http" : "tls";
}

static const char *format_sample(struct arena *arena, const struct cell *cell)
{
    struct target sample = cell->sample;
    const struct host_rule *first = cell->counts[NEW] > 0 ? cell->rules[NEW] : NULL;
    if (sample.kind == HOST_ADDRESS && first != NULL && first->kind == HOST_LOCALHOST &&
        cell->counts[NEW] == 1 && cell->counts[OLD] == 0)
        sample.kind = HOST_LOCALHOST;
    return target_format(arena, &sample);
}

static bool names_reach(const struct host_comparer *comparer, const struct cell *cell)
{
    return comparer->named_ports[cell->last_port + 1] >
               comparer->named_ports[cell->sample.port_low] &&
           address_classify(&cell->sample.address) != ADDRESS_NEVER;
}

/*
 * A rule with `ask` counts only what was asked about. Where the new side has `request` rules, those
 * may bound the bytes, so uploads are compared request by request instead.
 */
static void charge(struct host_comparer *comparer, const struct cell *cell, const bool asks[SIDES])
{
    const bool by_request = cell_policy(comparer->pass, cell, NEW).requests.count > 0;
    budget_list lists[SIDES] = {{cell->budgets[OLD], 0}, {cell->budgets[NEW], 0}};
    for (enum side side = OLD; side < SIDES; side++)
        for (size_t i = 0; i < cell->counts[side]; i++) {
            const struct host_rule *rule = &cell->rules[side][i];
            struct rule_budget counted = {rule->origin, rule->budget};
            if (by_request)
                counted.budget.upload = 0;
            if (!(rule->flags & RULE_DENY) && (asks[side] || !(rule->flags & RULE_ASK)))
                cell->budgets[side][lists[side].count++] = counted;
        }
    budgets_charge(comparer, lists[OLD], lists[NEW], "connections");
}

void compare_cell(struct host_comparer *comparer, const struct cell *cell)
{
    struct pass *pass = comparer->pass;
    const struct outcome old = decide(pass, cell, OLD);
    const struct outcome new = decide(pass, cell, NEW);
    if (cell->sample.kind == HOST_NAME && new.protocols != 0) {
        comparer->named_ports[cell->sample.port_low]++;
        comparer->named_ports[cell->last_port + 1]--;
    }
    if (old.protocols != 0 && new.protocols != 0)
        charge(comparer, cell, (const bool[]){old.asks, new.asks});

    /* A request says more than the connection that carries it. */
    const bool by_request = new.inspected || (old.inspected && old.protocols != 0);
    const bool has_request = by_request && compare_requests(comparer, cell);
    /* Where the new side has `request` rules, nothing leaves but by a request, so those decide. */
    const bool drops_question =
        old.asks && !new.asks &&cell_policy(pass, cell, NEW).requests.count == 0;
    const uint32_t kept = drops_question ? 0 : old.protocols;
    const uint32_t said = has_request ? PROTOCOL_TLS & ~kept : 0;
    const uint32_t gained = new.protocols & ~kept & ~said;
    const uint32_t inward = new.private_protocols & ~old.private_protocols & ~said;
    struct finding finding = {.old_rule = old.origin, .new_rule = new.origin};
    if (gained != 0 || inward != 0)
        finding.new_rule = gained != 0 ? grant_of(cell, &new, gained, 0)
                                       : grant_of(cell, &new, inward, RULE_PRIVATE);
    else if (!old.screened || new.screened || !names_reach(comparer, cell))
        return;
    if (!claim_blame(comparer, cell, &finding))
        return;
    const char *sample = format_sample(pass->arena, cell);
    if (drops_question)
        finding.note = NOTE_UNASKED;
    if (gained != 0)
        finding.witness = witness_of(pass->arena, "connect", sample, protocol_word(cell, gained));
    else if (inward != 0)
        finding.subject = arena_format(pass->arena, "private addresses of %s", sample);
    else
        finding.subject = arena_format(pass->arena, "names that resolve to %s", sample);
    pass_add(pass, finding);
}

/* The names' cells have left +1 where their ports start, and -1 after their end. */
static void total_named_ports(uint32_t *ports)
{
    uint32_t cells = 0;
    uint32_t below = 0;
    for (size_t port = 0; port <= PORTS; port++) {
        cells += ports[port];
        ports[port] = below;
        below += cells != 0;
    }
}

static void compare_listens(struct pass *pass)
{
    origin_id reported = ORIGIN_BASELINE; /* one port stands for its range */
    FOR_EACH(new, pass->new->listens) {
        const struct listen_rule *old = listen_from(pass->old, new->port);
        if ((old != NULL && old->port == new->port) || new->origin == reported)
            continue;
        reported = new->origin;
        const char *port = arena_format(pass->arena, "%u", new->port);
        pass_add(pass, (struct finding){.witness = witness_of(pass->arena, "listen", port, NULL),
                                        .new_rule = new->origin});
    }
}

static origin_id range_origin(const struct policy *policy)
{
    return policy->stand_in_ranges.count > 0 ? policy->stand_in_ranges.items->origin
                                             : ORIGIN_BASELINE;
}

/* The real addresses that a move uncovers are found with all others, by the sweep. */
static void compare_stand_ins(struct pass *pass)
{
    const struct address_range old = stand_in_network(pass->old);
    const struct address_range new = stand_in_network(pass->new);
    if (old.prefix != new.prefix || !address_within(&old.address, &new.address, ADDRESS_BITS))
        pass_add(pass, (struct finding){.effect = EFFECT_NEUTRAL,
                                        .subject = "the range of stand-in addresses",
                                        .old_rule = range_origin(pass->old),
                                        .new_rule = range_origin(pass->new)});
}

void compare_network(struct pass *pass)
{
    compare_stand_ins(pass);
    compare_secrets(pass);
    /* A shared network is wider than any rule, and is reported as a mode. */
    if (policy_setting(pass->old, SETTING_SHARED_NETWORK) != NULL ||
        policy_setting(pass->new, SETTING_SHARED_NETWORK) != NULL)
        return;

    struct host_comparer comparer = {.pass = pass};
    comparer.named_ports = arena_alloc(pass->arena, PORTS + 1, sizeof(*comparer.named_ports));
    comparer.reported[OLD] = arena_alloc(pass->arena, pass->old->origins.count, sizeof(bool));
    comparer.reported[NEW] = arena_alloc(pass->arena, pass->new->origins.count, sizeof(bool));
    budgets_open(&comparer);
    sweep_names(&comparer);
    total_named_ports(comparer.named_ports);
    sweep_addresses(&comparer);
    budgets_close(&comparer);
    compare_listens(pass);
}
