/* Judges each cell, and the network rules that are not about a host. */
#include "compiler/diff/network/network.h"

#include "compiler/resolve/lookup.h"
#include "enforcer/match/host.h"

enum {
    PORTS = UINT16_MAX + 1
};

struct outcome {
    uint32_t protocols;
    uint32_t private_protocols;
    origin_id origin;
    bool screened; /* a denial here also stops the names that resolve here */
};

/* `tcp` carries any stream, and `tls` any request. */
static uint32_t carried(uint32_t protocols)
{
    if (protocols & PROTOCOL_TCP)
        protocols |= PROTOCOL_TLS | PROTOCOL_HTTP;
    return protocols & PROTOCOL_TLS ? protocols | PROTOCOL_REQUESTS : protocols;
}

static struct outcome decide(const struct pass *pass, const struct cell *cell, enum side side)
{
    struct bundle bundle = {.policy = pass->bundles[side]->policy};
    bundle.policy.hosts.items = cell->rules[side];
    bundle.policy.hosts.count = cell->counts[side];
    bundle.policy.listens.count = 0; /* no `localhost` grant may share a port with one */
    const uint16_t port = (uint16_t)cell->sample.port_low;
    if (cell->sample.kind == HOST_NAME) {
        const struct host_verdict verdict = match_name(&bundle.policy, cell->sample.name, port);
        return (struct outcome){carried(verdict.protocols), carried(verdict.private_protocols),
                                verdict.origin, false};
    }

    const struct address *address = &cell->sample.address;
    const struct host_verdict verdict = match_address(&bundle.policy, address, port);
    struct outcome outcome = {.origin = verdict.origin};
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
static origin_id grant_of(const struct cell *cell, origin_id chosen, uint32_t gained,
                          uint32_t flags)
{
    origin_id found = chosen;
    for (size_t i = 0; i < cell->counts[NEW]; i++) {
        const struct host_rule *rule = &cell->rules[NEW][i];
        if ((rule->flags & (RULE_DENY | flags)) != flags || !(carried(rule->protocols) & gained))
            continue;
        if (rule->origin == chosen)
            return chosen;
        found = rule->origin;
    }
    return found;
}

/* Blames the old denial if there is one, else the new grant. Returns whether that is news. */
static bool blame(struct survey *survey, const struct cell *cell, const struct finding *finding)
{
    const struct host_rule *old = rule_in(cell, OLD, finding->old_rule);
    bool *reported = old != NULL && (old->flags & RULE_DENY)
                         ? &survey->reported[OLD][finding->old_rule]
                         : &survey->reported[NEW][finding->new_rule];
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
    return (gained & (PROTOCOL_TLS | PROTOCOL_HTTP)) == PROTOCOL_HTTP ? "http" : "tls";
}

static const char *spell_sample(struct arena *arena, const struct cell *cell)
{
    struct target sample = cell->sample;
    const struct host_rule *first = cell->counts[NEW] > 0 ? cell->rules[NEW] : NULL;
    if (sample.kind == HOST_ADDRESS && first != NULL && first->kind == HOST_LOCALHOST &&
        cell->counts[NEW] == 1 && cell->counts[OLD] == 0)
        sample.kind = HOST_LOCALHOST;
    return target_format(arena, &sample);
}

static bool names_reach(const struct survey *survey, const struct cell *cell)
{
    return survey->named_ports[cell->last_port + 1] > survey->named_ports[cell->sample.port_low] &&
           address_classify(&cell->sample.address) != ADDRESS_NEVER;
}

void judge_cell(struct survey *survey, const struct cell *cell)
{
    struct pass *pass = survey->pass;
    const struct outcome old = decide(pass, cell, OLD);
    const struct outcome new = decide(pass, cell, NEW);
    if (cell->sample.kind == HOST_NAME && new.protocols != 0) {
        survey->named_ports[cell->sample.port_low]++;
        survey->named_ports[cell->last_port + 1]--;
    }
    if (old.protocols != 0 && new.protocols != 0)
        budgets_charge(survey, cell);

    const uint32_t gained = new.protocols & ~old.protocols;
    const uint32_t inward = new.private_protocols & ~old.private_protocols;
    struct finding finding = {.old_rule = old.origin, .new_rule = new.origin};
    if (gained != 0 || inward != 0)
        finding.new_rule = gained != 0 ? grant_of(cell, new.origin, gained, 0)
                                       : grant_of(cell, new.origin, inward, RULE_PRIVATE);
    else if (!old.screened || new.screened || !names_reach(survey, cell))
        return;
    if (!blame(survey, cell, &finding))
        return;
    const char *sample = spell_sample(pass->arena, cell);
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
    FOR_EACH(new, pass->new->listens) {
        const struct listen_rule *old = listen_from(pass->old, new->port);
        if (old != NULL && old->port == new->port)
            continue;
        const char *port = arena_format(pass->arena, "%u", new->port);
        pass_add(pass, (struct finding){.witness = witness_of(pass->arena, "listen", port, NULL),
                                        .new_rule = new->origin});
    }
}

/* No compiler of this release makes such a bundle, so nothing is claimed about one. */
static void doubt_inspection(struct pass *pass, origin_id rule)
{
    pass_add(pass, (struct finding){.effect = EFFECT_UNPROVEN,
                                    .subject = "`request` and `secret` rules",
                                    .note = "this release does not compare them",
                                    .new_rule = rule});
}

void compare_network(struct pass *pass)
{
    /* A shared network is wider than any rule, and is reported as a mode. */
    if (policy_setting(pass->old, SETTING_SHARED_NETWORK) != NULL ||
        policy_setting(pass->new, SETTING_SHARED_NETWORK) != NULL)
        return;
    if (pass->new->requests.count > 0)
        doubt_inspection(pass, pass->new->requests.items->origin);
    else if (pass->new->secrets.count > 0)
        doubt_inspection(pass, pass->new->secrets.items->origin);

    struct survey survey = {.pass = pass};
    survey.named_ports = arena_alloc(pass->arena, PORTS + 1, sizeof(*survey.named_ports));
    survey.reported[OLD] = arena_alloc(pass->arena, pass->old->origins.count, sizeof(bool));
    survey.reported[NEW] = arena_alloc(pass->arena, pass->new->origins.count, sizeof(bool));
    budgets_open(&survey);
    sweep_names(&survey);
    total_named_ports(survey.named_ports);
    sweep_addresses(&survey);
    budgets_close(&survey);
    compare_listens(pass);
}
