#include "enforcer/gate/decide/site.h"

#include <string.h>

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

struct host_verdict site_verdict(const struct bundle *bundle, const struct site *site)
{
    struct host_verdict verdict = {.origin = ORIGIN_BASELINE};
    if (site_has_name(site))
        verdict = match_name(&bundle->policy, site->name, site->port);
    else if (stand_in_at(bundle, &site->address) == NULL &&
             match_dial(bundle, &site->address, site->port, PROTOCOL_TCP, &verdict.origin) ==
                 ROUTE_OUT)
        verdict = match_address(&bundle->policy, &site->address, site->port);
    verdict.protocols &= ~PROTOCOL_UDP;
    verdict.private_protocols &= ~PROTOCOL_UDP;
    return verdict;
}

struct ruling site_screen(const struct policy *policy, const struct site *site,
                          const struct address *address, bool may_be_private)
{
    const struct host_verdict verdict = match_address(policy, address, site->port);
    if (verdict.protocols == 0 && verdict.origin != ORIGIN_BASELINE)
        return (struct ruling){CAUSE_DENIED, verdict.origin};
    const enum address_class class = address_classify(address);
    if (class == ADDRESS_NEVER)
        return (struct ruling){CAUSE_LINK_LOCAL, ORIGIN_BASELINE};
    const bool allowed = class == ADDRESS_PUBLIC || may_be_private;
    return (struct ruling){allowed ? CAUSE_NONE : CAUSE_PRIVATE, ORIGIN_BASELINE};
}

struct ruling ruling_refused_by(origin_id origin)
{
    return (struct ruling){origin == ORIGIN_BASELINE ? CAUSE_NO_RULE : CAUSE_DENIED, origin};
}
