/*
 * This file checks a site, and the addresses that its name resolves to, against the policy. It runs
 * in the gate, which has no privilege.
 */
#include "enforcer/services/gate/decide/site.h"

#include <string.h>

#include "enforcer/lib/match/address.h"

bool site_has_name(const struct site *site)
{
    return site->name[0] != '\0';
}

bool site_is_localhost(const struct site *site)
{
    return !site_has_name(site) && address_classify(&site->address) == ADDRESS_LOOPBACK;
}

bool site_is_called(const struct site *site, const struct authority *claim)
{
    return (claim->port == 0 || claim->port == site->port) && strcmp(claim->host, site->name) == 0;
}

bool site_is_granted_by(const struct policy *policy, const struct site *site,
                        const struct host_rule *rule)
{
    if ((rule->flags & RULE_DENY) || rule->protocols == PROTOCOL_UDP ||
        site->port < rule->port_low || site->port > rule->port_high)
        return false;
    return site_has_name(site) ? host_rule_covers_name(policy, rule, site->name)
                               : host_rule_covers_address(rule, &site->address);
}

bool site_is_asked_about(const struct policy *policy, const struct site *site)
{
    return site_has_name(site) ? match_name(policy, site->name, site->port).asks
                               : match_address(policy, &site->address, site->port).asks;
}

struct host_verdict site_verdict(const struct bundle *bundle, const struct site *site)
{
    struct host_verdict verdict = {.origin = ORIGIN_BASELINE};
    if (site_has_name(site))
        verdict = match_name(&bundle->policy, site->name, site->port);
    else if (stand_in_at(bundle, &site->address) == NULL &&
             match_dial(bundle, &site->address, site->port, PROTOCOL_TCP, &verdict.origin) ==
                 ROUTE_OUT)
        verdict = match_address(&bundle->policy, &site->address, site->port);
    const origin_id denial = match_embedded_denial(&bundle->policy, &site->address, site->port);
    if (denial != ORIGIN_BASELINE)
        return (struct host_verdict){.origin = denial};
    verdict.protocols &= ~PROTOCOL_UDP;
    verdict.private_protocols &= ~PROTOCOL_UDP;
    return verdict;
}

/* An address is no more public than those that it embeds. */
static enum address_class strictest_class(const struct address *address)
{
    enum address_class class = address_classify(address);
    const struct embedded_addresses embedded = address_embedded(address);
    FOR_EACH(inner, embedded) {
        const enum address_class inner_class = address_classify(inner);
        if (inner_class == ADDRESS_LOOPBACK || inner_class == ADDRESS_NEVER)
            return ADDRESS_NEVER;
        if (class == ADDRESS_PUBLIC)
            class = inner_class;
    }
    return class;
}

struct ruling site_screen(const struct policy *policy, const struct site *site,
                          const struct address *address, bool may_be_private)
{
    const struct host_verdict verdict = match_address(policy, address, site->port);
    if (verdict.protocols == 0 && verdict.origin != ORIGIN_BASELINE)
        return (struct ruling){.cause = CAUSE_DENIED, .origin = verdict.origin};
    const origin_id denial = match_embedded_denial(policy, address, site->port);
    if (denial != ORIGIN_BASELINE)
        return ruling_refused_by(denial);
    const enum address_class class = strictest_class(address);
    if (class == ADDRESS_NEVER)
        return (struct ruling){.cause = CAUSE_LINK_LOCAL, .origin = ORIGIN_BASELINE};
    const bool allowed = class == ADDRESS_PUBLIC || may_be_private;
    return (struct ruling){.cause = allowed ? CAUSE_NONE : CAUSE_PRIVATE,
                           .origin = ORIGIN_BASELINE};
}

struct ruling ruling_refused_by(origin_id origin)
{
    return (struct ruling){.cause = origin == ORIGIN_BASELINE ? CAUSE_NO_RULE : CAUSE_DENIED,
                           .origin = origin};
}
