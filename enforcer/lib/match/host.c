/*
 * This file finds the rules that cover a name or an address, and says where a dialled address
 * leads. It makes no system call, and needs no rights.
 */
#include "enforcer/lib/match/host.h"

#include <ctype.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>

#include "enforcer/lib/match/address.h"

enum {
    PATTERN_SIZE = 260, /* `*.`, the longest name and a NUL */
};

/* A name, or else an address, on one port. */
struct target {
    const char *name;
    const struct address *address;
    uint16_t port;
    uint32_t protocols; /* those that are asked about */
};

bool host_is_any(uint32_t kind, const char *name)
{
    return kind == HOST_WILDCARD && *name == '\0';
}

const char *host_wildcard_prefix(uint32_t kind, const char *name)
{
    if (kind != HOST_WILDCARD)
        return "";
    return host_is_any(kind, name) ? "*" : "*.";
}

/*
 * A name without a dot is a local one, and a resolver may read one that ends in a number as an
 * address. The name `*` stands for all the others, as `*.suffix` does for a wildcard's.
 */
static bool may_be_public_name(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot != NULL ? !isdigit((unsigned char)dot[1]) : strcmp(name, "*") == 0;
}

static bool pattern_covers(uint32_t kind, const char *pattern, const char *name)
{
    if (kind == HOST_NAME)
        return strcmp(pattern, name) == 0;
    if (host_is_any(kind, pattern))
        return may_be_public_name(name);
    const size_t length = strlen(name);
    const size_t suffix = strlen(pattern);
    return length > suffix + 1 && name[length - suffix - 1] == '.' &&
           strcmp(name + length - suffix, pattern) == 0;
}

/* Orders the patterns that cover one name: the name itself, then the longest wildcard. */
static size_t pattern_rank(uint32_t kind, const char *pattern)
{
    return kind == HOST_WILDCARD ? strlen(pattern) + 1 : PATTERN_SIZE;
}

bool host_rule_covers_name(const struct policy *policy, const struct host_rule *rule,
                           const char *name)
{
    if (rule->kind == HOST_LOCALHOST)
        return strcmp(name, "localhost") == 0;
    return (rule->kind == HOST_NAME || rule->kind == HOST_WILDCARD) &&
           pattern_covers(rule->kind, policy_text(policy, rule->name), name);
}

bool host_rule_covers_address(const struct host_rule *rule, const struct address *address)
{
    if (rule->kind == HOST_LOCALHOST)
        return address_classify(address) == ADDRESS_LOOPBACK;
    if (rule->kind != HOST_ADDRESS)
        return false;

    const struct address reached = address_reached(address);
    if (!address_within(&reached, &rule->address, rule->prefix))
        return false;
    if (address_is_ipv4(address) && rule->prefix < IPV4_PREFIX)
        return false;
    return (rule->flags & RULE_DENY) || address_classify(address) != ADDRESS_LOOPBACK;
}

static bool rule_matches(const struct policy *policy, const struct host_rule *rule,
                         const struct target *target)
{
    if (target->port < rule->port_low || target->port > rule->port_high ||
        !(rule->protocols & target->protocols))
        return false;
    return target->name != NULL ? host_rule_covers_name(policy, rule, target->name)
                                : host_rule_covers_address(rule, target->address);
}

static size_t rule_rank(const struct policy *policy, const struct host_rule *rule)
{
    return rule->kind == HOST_ADDRESS ? rule->prefix
                                      : pattern_rank(rule->kind, policy_text(policy, rule->name));
}

/* The narrower target, then the fewer ports, then the lower origin. `best` may be NULL. */
static const struct host_rule *more_specific(const struct policy *policy,
                                             const struct host_rule *best,
                                             const struct host_rule *rule)
{
    if (best == NULL)
        return rule;
    if (rule_rank(policy, rule) != rule_rank(policy, best))
        return rule_rank(policy, rule) > rule_rank(policy, best) ? rule : best;
    if (rule->port_high - rule->port_low != best->port_high - best->port_low)
        return rule->port_high - rule->port_low < best->port_high - best->port_low ? rule : best;
    return rule->origin < best->origin ? rule : best;
}

/* Adds up the grants that ask, or those that do not, on the protocols that no denial has taken. */
static struct host_verdict match_grants(const struct policy *policy, const struct target *target,
                                        uint32_t open, bool asking)
{
    const struct host_rule *grant = NULL;
    struct host_verdict verdict = {.asks = asking};
    FOR_EACH(rule, policy->hosts) {
        uint32_t granted = rule->protocols & open;
        if ((rule->flags & RULE_DENY) || granted == 0 || (bool)(rule->flags & RULE_ASK) != asking ||
            !rule_matches(policy, rule, target))
            continue;
        if (rule->flags & RULE_ECH)
            granted |= PROTOCOL_ECH;
        verdict.protocols |= granted;
        /* A rule that spells out an address, or `localhost`, means it. */
        if ((rule->flags & RULE_PRIVATE) || rule->kind == HOST_ADDRESS ||
            rule->kind == HOST_LOCALHOST)
            verdict.private_protocols |= granted;
        grant = more_specific(policy, grant, rule);
        verdict.origin = grant->origin;
    }
    return verdict;
}

static struct host_verdict match_target(const struct policy *policy, const struct target *target)
{
    const struct host_rule *denial = NULL;
    uint32_t open = target->protocols;
    FOR_EACH(rule, policy->hosts) {
        if ((rule->flags & RULE_DENY) && rule_matches(policy, rule, target)) {
            open &= ~rule->protocols;
            denial = more_specific(policy, denial, rule);
        }
    }

    struct host_verdict verdict = match_grants(policy, target, open, false);
    if (verdict.protocols == 0)
        verdict = match_grants(policy, target, open, true);
    if (verdict.protocols == 0)
        verdict =
            (struct host_verdict){.origin = denial != NULL ? denial->origin : ORIGIN_BASELINE};
    return verdict;
}

struct host_verdict match_name(const struct policy *policy, const char *name, uint16_t port)
{
    return match_target(policy, &(struct target){name, NULL, port, UINT32_MAX});
}

struct host_verdict match_address(const struct policy *policy, const struct address *address,
                                  uint16_t port)
{
    return match_target(policy, &(struct target){NULL, address, port, UINT32_MAX});
}

struct address_range stand_in_network(const struct policy *policy)
{
    static const struct stand_in_range usual = {.length = STAND_IN_PREFIX,
                                                .first = STAND_IN_NETWORK};
    const struct stand_in_range *range =
        policy->stand_in_ranges.count > 0 ? policy->stand_in_ranges.items : &usual;
    return (struct address_range){address_from_ipv4(range->first), IPV4_PREFIX + range->length};
}

bool is_in_stand_in_network(const struct policy *policy, const struct address *address)
{
    const struct address_range range = stand_in_network(policy);
    return address_within(address, &range.address, range.prefix);
}

origin_id match_embedded_denial(const struct policy *policy, const struct address *address,
                                uint16_t port)
{
    const struct embedded_addresses embedded = address_embedded(address);
    FOR_EACH(inner, embedded) {
        const struct host_verdict verdict = match_address(policy, inner, port);
        if (verdict.protocols == 0 && verdict.origin != ORIGIN_BASELINE)
            return verdict.origin;
    }
    return ORIGIN_BASELINE;
}

const struct stand_in *stand_in_for_name(const struct bundle *bundle, const char *name)
{
    const struct stand_in *best = NULL;
    size_t best_rank = 0;
    FOR_EACH(entry, bundle->stand_ins) {
        const char *pattern = policy_text(&bundle->policy, entry->name);
        if (pattern_covers(entry->kind, pattern, name) &&
            pattern_rank(entry->kind, pattern) > best_rank) {
            best = entry;
            best_rank = pattern_rank(entry->kind, pattern);
        }
    }
    return best;
}

const struct stand_in *stand_in_at(const struct bundle *bundle, const struct address *address)
{
    const uint32_t number = address_to_ipv4(address);
    size_t low = 0;
    size_t high = address_is_ipv4(address) ? bundle->stand_ins.count : 0;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        const struct stand_in *entry = &bundle->stand_ins.items[middle];
        if (number < entry->first)
            high = middle;
        else if (number - entry->first >= entry->count)
            low = middle + 1;
        else
            return entry;
    }
    return NULL;
}

static enum route route_out(const struct policy *policy, const struct target *target,
                            origin_id *origin)
{
    const struct host_verdict verdict = match_target(policy, target);
    *origin = verdict.origin;
    return verdict.protocols != 0 ? ROUTE_OUT : ROUTE_REFUSED;
}

static enum route route_stand_in(const struct bundle *bundle, const struct target *target,
                                 origin_id *origin)
{
    const struct stand_in *entry = stand_in_at(bundle, target->address);
    if (entry == NULL)
        return ROUTE_REFUSED;

    /* All names in a wildcard's block match the same rules, and so does the name `*.suffix`. */
    char name[PATTERN_SIZE];
    const char *suffix = policy_text(&bundle->policy, entry->name);
    (void)snprintf(name, sizeof(name), "%s%s", host_wildcard_prefix(entry->kind, suffix), suffix);
    return route_out(&bundle->policy, &(struct target){name, NULL, target->port, target->protocols},
                     origin);
}

static bool is_ipv4_in(const struct address *address, uint32_t network, uint32_t length)
{
    const struct address start = address_from_ipv4(network);
    return address_within(address, &start, IPV4_PREFIX + length);
}

/* The resolver's port, and `listen` ports: the host's end of those leads back inside. */
static bool is_served_inside(const struct policy *policy, const struct target *target)
{
    const struct address reached = address_reached(target->address);
    if (target->port == RESOLVER_PORT && is_ipv4_in(&reached, INADDR_LOOPBACK, 32))
        return true;
    FOR_EACH(rule, policy->listens)
        if (rule->port == target->port)
            return true;
    return false;
}

static enum route route_loopback(const struct policy *policy, const struct target *target,
                                 origin_id *origin)
{
    if (!is_served_inside(policy, target) && route_out(policy, target, origin) == ROUTE_OUT)
        return ROUTE_OUT;
    *origin = ORIGIN_BASELINE;
    return ROUTE_INSIDE;
}

enum route match_dial(const struct bundle *bundle, const struct address *address, uint16_t port,
                      enum protocol transport, origin_id *origin)
{
    const struct policy *policy = &bundle->policy;
    const struct setting *shared = policy_setting(policy, SETTING_SHARED_NETWORK);
    *origin = shared != NULL ? shared->origin : ORIGIN_BASELINE;
    if (policy_setting(policy, SETTING_IN_PLACE) != NULL)
        return shared != NULL ? ROUTE_OUT : ROUTE_REFUSED;

    const uint32_t streams = ~(uint32_t)PROTOCOL_UDP;
    struct target target = {NULL, address, port,
                            transport == PROTOCOL_UDP ? PROTOCOL_UDP : streams};
    if (policy_setting(policy, SETTING_NETWORK_DIRECT) != NULL)
        return route_out(policy, &target, origin);

    target.protocols &= streams; /* the gate carries no datagrams */
    if (is_ipv4_in(address, STAND_IN_SELF, 32))
        return ROUTE_INSIDE;
    if (is_in_stand_in_network(policy, address))
        return route_stand_in(bundle, &target, origin);
    if (address_classify(address) == ADDRESS_LOOPBACK)
        return route_loopback(policy, &target, origin);
    return route_out(policy, &target, origin);
}
