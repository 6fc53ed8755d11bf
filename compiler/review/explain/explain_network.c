/* This file answers requests to connect and to listen. It never looks a name up. */
#include <netinet/in.h>

#include "compiler/front/resolve/reach.h"
#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/review/explain/request_answer.h"

static uint32_t protocol_asked(const struct request *request)
{
    return request->kind == REQUEST_HTTP ? request->target.scheme : request->protocol;
}

static bool is_host_denial(const struct policy *policy, origin_id origin)
{
    FOR_EACH(rule, policy->hosts)
        if (rule->origin == origin)
            return rule->flags & RULE_DENY;
    return false;
}

static void propose(struct answer *answer, bool direct)
{
    struct arena *arena = answer->host_view->arena;
    const struct target *target = &answer->request->target;
    const uint32_t asked = protocol_asked(answer->request);
    if (asked == PROTOCOL_UDP && (!direct || target->kind == HOST_NAME)) {
        answer_note(answer, "datagrams leave only under `network direct`, and only to addresses");
        return;
    }
    if (!direct && target->kind == HOST_ADDRESS &&
        is_in_stand_in_network(answer->host_view->policy, &target->address)) {
        answer_note(answer, "the address is among those that stand in for names; `network "
                            "stand-ins RANGE` chooses others");
        return;
    }
    answer->remedy = arena_format(arena, "connect %s", target_format(arena, target));
    if (asked == PROTOCOL_UDP || (asked != 0 && target->kind == HOST_NAME))
        answer->remedy = arena_format(arena, "%s %s%s", answer->remedy,
                                      asked == PROTOCOL_ECH ? "tls " : "", protocol_name(asked));
}

static void deny(struct answer *answer, origin_id origin, bool direct)
{
    if (is_host_denial(answer->host_view->policy, origin))
        answer_by_denial(answer, origin);
    else
        propose(answer, direct);
}

static void allow(struct answer *answer, struct host_verdict verdict)
{
    answer_by(answer, VERDICT_ALLOW, verdict.origin);
    if (verdict.asks) {
        propose(answer, false);
        answer_by_question(answer, verdict.origin, answer->remedy);
    }
}

static void connect_by_name(struct answer *answer)
{
    const struct target *target = &answer->request->target;
    const uint32_t asked = protocol_asked(answer->request);
    const struct policy *policy = answer->host_view->policy;
    const uint16_t port = (uint16_t)target->port_low;
    const struct host_verdict verdict = name_reach(policy, target->name, port);
    const bool inspected = host_is_inspected(policy, target->name, port);
    const uint32_t carried = verdict.protocols & (asked != 0 ? asked : ~(uint32_t)PROTOCOL_UDP);
    if (carried != 0) {
        allow(answer, verdict);
        if (inspected && answer->request->kind == REQUEST_CONNECT)
            answer_note(answer, "the gate inspects each request: ask `request METHOD URL`");
        else if (asked == 0 && !(carried & PROTOCOL_TCP))
            answer_note(answer, "the client must speak the rule's protocol, and name this host");
        if ((verdict.protocols & (PROTOCOL_ECH | PROTOCOL_TCP)) == PROTOCOL_ECH)
            answer_note(answer, "under `ech`, the server may be asked for a hidden second name");
        if (!(verdict.private_protocols & carried))
            answer_note(answer, "not if the name resolves to a private or denied address");
        return;
    }
    if (match_name(policy, target->name, port).protocols != 0 && asked != PROTOCOL_UDP) {
        answer_by(answer, VERDICT_DENY, verdict.origin);
        answer_note(answer, asked == PROTOCOL_ECH
                                ? "the rule does not accept Encrypted Client Hello"
                                : "the rule is for another protocol");
        answer->beyond_probe = "the gate decides this from what is sent";
    }
    if (inspected && (asked & ~PROTOCOL_TLS) && !is_host_denial(policy, verdict.origin)) {
        answer_note(answer, "the host is inspected, so only HTTP over TLS can get to it");
        return;
    }
    deny(answer, verdict.origin, false);
}

/* Under `network direct` the kernel sees only the address that a name turns out to have. */
static void connect_directly_by_name(struct answer *answer)
{
    const uint32_t port = answer->request->target.port_low;
    answer_note(answer, "`network direct` decides by address, so ask about an address");
    answer->beyond_probe = "the lookup would leave the machine";
    FOR_EACH(rule, answer->host_view->policy->hosts)
        if (!(rule->flags & RULE_DENY) && port >= rule->port_low && port <= rule->port_high)
            answer->verdict = VERDICT_UNKNOWN;
}

static void connect_by_address(struct answer *answer, bool direct)
{
    const struct target *target = &answer->request->target;
    const struct address address =
        target->kind == HOST_LOCALHOST ? address_from_ipv4(INADDR_LOOPBACK) : target->address;
    const bool udp = protocol_asked(answer->request) == PROTOCOL_UDP;
    origin_id origin = ORIGIN_BASELINE;
    const enum route route =
        match_dial(answer->host_view->bundle, &address, (uint16_t)target->port_low,
                   udp ? PROTOCOL_UDP : PROTOCOL_TCP, &origin);
    const origin_id denial =
        match_embedded_denial(answer->host_view->policy, &address, (uint16_t)target->port_low);
    if (route == ROUTE_OUT && !direct && denial != ORIGIN_BASELINE) {
        answer_by_denial(answer, denial);
        answer->beyond_probe = "the gate decides this once the connection is made";
        return;
    }
    if (route == ROUTE_OUT) {
        allow(answer,
              (struct host_verdict){.origin = origin,
                                    .asks = match_address(answer->host_view->policy, &address,
                                                          (uint16_t)target->port_low)
                                                .asks});
        return;
    }
    if (route == ROUTE_INSIDE) {
        answer_note(answer, "it would stay on the sandbox's own loopback, and not reach the host");
        origin =
            match_address(answer->host_view->policy, &address, (uint16_t)target->port_low).origin;
        if (udp || target->port_low == RESOLVER_PORT)
            answer->beyond_probe = "the sandbox's own loopback would answer";
    }
    deny(answer, origin, direct);
}

/* Returns whether the policy has `isolation in-place`, under which no network rule exists. */
static bool answer_in_place(struct answer *answer)
{
    const struct setting *in_place = policy_setting(answer->host_view->policy, SETTING_IN_PLACE);
    const bool shared = policy_setting(answer->host_view->policy, SETTING_SHARED_NETWORK) != NULL;
    if (in_place == NULL)
        return false;
    answer_by(answer, shared ? VERDICT_ALLOW : VERDICT_DENY, in_place->origin);
    answer_note(answer, shared ? "only a filter outside Ambit can refuse it"
                               : "the workload has no IP sockets");
    if (shared)
        answer->beyond_probe = "nothing would stop the probe from leaving the machine";
    return true;
}

void answer_connection(struct answer *answer)
{
    const bool direct = policy_setting(answer->host_view->policy, SETTING_NETWORK_DIRECT) != NULL;
    if (answer_in_place(answer))
        return;
    if (answer->request->target.kind != HOST_NAME)
        connect_by_address(answer, direct);
    else if (direct)
        connect_directly_by_name(answer);
    else
        connect_by_name(answer);
}

void answer_listen(struct answer *answer)
{
    const uint32_t port = answer->request->target.port_low;
    const struct listen_rule *rule = listen_from(answer->host_view->policy, port);
    answer->beyond_probe = "it is decided on the host's side";
    if (answer_in_place(answer))
        return;
    if (rule != NULL && rule->port == port)
        answer_by(answer, VERDICT_ALLOW, rule->origin);
    else
        answer->remedy = arena_format(answer->host_view->arena, "listen %u", port);
}
