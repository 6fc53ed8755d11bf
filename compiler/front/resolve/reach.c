/*
 * This file combines the enforcer's verdicts on hosts and on requests into what one port of a name
 * carries.
 */
#include "compiler/front/resolve/reach.h"

#include "compiler/front/resolve/rule_lookup.h"

uint32_t protocols_carried(uint32_t granted)
{
    if (granted & PROTOCOL_TCP)
        granted |= PROTOCOL_TLS | PROTOCOL_HTTP | PROTOCOL_ECH;
    return granted & PROTOCOL_REQUESTS ? (granted & ~PROTOCOL_REQUESTS) | PROTOCOL_TLS : granted;
}

struct host_verdict name_reach(const struct policy *policy, const char *name, uint16_t port)
{
    struct host_verdict verdict = match_name(policy, name, port);
    uint32_t counted = UINT32_MAX;
    uint32_t passed = UINT32_MAX;
    if (host_is_inspected(policy, name, port)) {
        const struct http_request any = {name, port, "GET", "/"};
        counted = match_request(policy, &any).by_connect ? UINT32_MAX : PROTOCOL_REQUESTS;
        passed = PROTOCOL_TLS;
    }
    verdict.protocols = protocols_carried(verdict.protocols & counted) & passed;
    verdict.private_protocols = protocols_carried(verdict.private_protocols & counted) & passed;
    return verdict;
}

origin_id secret_source(const struct policy *policy, const char *variable, const char *name,
                        uint16_t port)
{
    const secret_rules secrets = secrets_named(policy, variable);
    FOR_EACH(rule, secrets)
        if (secret_rule_covers(policy, rule, name, port))
            return rule->origin;
    const struct variable *passed = variable_named(policy, variable);
    return passed != NULL && passed->kind == VARIABLE_PASS ? passed->origin : ORIGIN_BASELINE;
}
