/* This file proposes rules for the job's connections. */
#include <arpa/inet.h>
#include <string.h>

#include "compiler/base/text.h"
#include "compiler/front/resolve/reach.h"
#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/tools/learn/propose/address_names.h"
#include "compiler/tools/learn/propose/propose.h"

/* A connection, in the terms of a rule. */
struct wanted_connection {
    const struct connection *connection;
    struct named named; /* with no name, it goes by address */
    uint16_t port;
    enum address_class class;
    enum protocol protocol; /* 0 if any will do */
    const char *target;
};

static bool is_own_server(const struct record *record, const struct wanted_connection *wanted)
{
    FOR_EACH(served, record->served)
        if (served->port == wanted->port && wanted->class == ADDRESS_LOOPBACK)
            return true;
    return false;
}

static const char *host_of(struct arena *arena, const struct wanted_connection *wanted)
{
    const struct address *address = &wanted->connection->peer.address;
    char text[INET6_ADDRSTRLEN];
    if (wanted->named.name != NULL)
        return wanted->named.name;
    if (wanted->class == ADDRESS_LOOPBACK)
        return "localhost";
    address_format(address, text, sizeof(text));
    return address_is_ipv4(address) ? arena_format(arena, "%s", text)
                                    : arena_format(arena, "[%s]", text);
}

static struct wanted_connection describe_connection(const struct proposal *proposal,
                                                    const struct naming *naming,
                                                    const struct connection *connection)
{
    const bool proxied = connection->proxied_port != 0;
    struct wanted_connection wanted = {
        .connection = connection,
        .named = naming_find(naming, connection),
        .port = proxied ? connection->proxied_port : connection->peer.port,
        .class = proxied ? ADDRESS_PUBLIC : address_classify(&connection->peer.address),
        .protocol = connection->protocol,
    };
    const char *name = wanted.named.name;
    if (wanted.class == ADDRESS_NEVER || (name != NULL && strcmp(name, "localhost") == 0) ||
        (wanted.class == ADDRESS_LOOPBACK && wanted.named.other != NULL) ||
        policy_setting(proposal_policy(proposal), SETTING_NETWORK_DIRECT) != NULL)
        wanted.named = (struct named){0};
    const bool claims_it = wanted.named.name != NULL && connection->claim != NULL &&
                           has_prefix(connection->claim, wanted.named.name);
    if ((wanted.protocol & (PROTOCOL_TLS | PROTOCOL_HTTP)) && !claims_it)
        wanted.protocol = PROTOCOL_TCP;
    wanted.target =
        arena_format(proposal->arena, "%s:%u", host_of(proposal->arena, &wanted), wanted.port);
    return wanted;
}

static struct host_verdict verdict_on(const struct proposal *proposal,
                                      const struct wanted_connection *wanted)
{
    const struct policy *policy = proposal_policy(proposal);
    if (wanted->named.name == NULL)
        return match_address(policy, &wanted->connection->peer.address, wanted->port);
    struct host_verdict verdict = name_reach(policy, wanted->named.name, wanted->port);
    if (wanted->class != ADDRESS_PUBLIC && verdict.protocols != 0) {
        verdict.protocols = verdict.private_protocols;
        verdict.origin = ORIGIN_BASELINE;
    }
    return verdict;
}

static bool is_allowed(const struct wanted_connection *wanted, struct host_verdict verdict)
{
    if (wanted->protocol == PROTOCOL_UDP)
        return verdict.protocols & PROTOCOL_UDP;
    const uint32_t enough =
        wanted->protocol == 0 ? ~(uint32_t)PROTOCOL_UDP : wanted->protocol | PROTOCOL_TCP;
    return verdict.protocols & enough;
}

static const char *options_for(struct arena *arena, const struct wanted_connection *wanted)
{
    if (wanted->protocol == PROTOCOL_UDP)
        return "udp";
    if (wanted->named.name == NULL)
        return NULL;
    const char *protocol =
        wanted->protocol == protocol_of_port(wanted->port) ? NULL : protocol_name(wanted->protocol);
    if (wanted->class == ADDRESS_PUBLIC)
        return protocol;
    return protocol == NULL ? "private" : arena_format(arena, "%s private", protocol);
}

static const char *comment_for(struct arena *arena, const struct wanted_connection *wanted)
{
    if (wanted->connection->proxied_port != 0)
        return "The job reached this through a proxy: launch with --proxy.";
    if (wanted->class == ADDRESS_NEVER)
        return "Sensitive: a link-local address, where clouds hand out credentials.";
    if (wanted->class == ADDRESS_LOOPBACK)
        return "Sensitive: a service of the host itself.";
    if (wanted->named.other != NULL)
        return arena_format(arena, "Check the name: %s has the same address.", wanted->named.other);
    if (wanted->class == ADDRESS_PRIVATE)
        return "Sensitive: a service on the private network.";
    return wanted->named.name == NULL ? "No lookup of a valid name gave this address." : NULL;
}

/* The watcher sees no request inside TLS, and `connect` would undo the user's `request` rules. */
static bool is_left_to_requests(struct proposal *proposal, const struct wanted_connection *wanted)
{
    const char *name = wanted->named.name;
    if (name == NULL || requests_on_host(proposal_policy(proposal), name, wanted->port).count == 0)
        return false;
    const struct host_verdict verdict = verdict_on(proposal, wanted);
    const char *advice = "they were not seen; a run with --audit lists any that are refused";
    if (verdict.protocols == 0 && verdict.origin != ORIGIN_BASELINE)
        return false;
    if (verdict.protocols == 0)
        advice = "it has a private address, so a `request` rule needs `private`";
    else if (!is_allowed(wanted, verdict))
        advice = "the job did not use TLS with that name, which `request` rules need";
    proposal_note(proposal, "Requests to %s: %s.", wanted->target, advice);
    return true;
}

static void grant(struct proposal *proposal, const struct wanted_connection *wanted)
{
    struct arena *arena = proposal->arena;
    const struct connection *connection = wanted->connection;
    const struct host_verdict verdict = verdict_on(proposal, wanted);
    const bool stays_inside = wanted->protocol == PROTOCOL_UDP && wanted->class == ADDRESS_LOOPBACK;
    if (is_own_server(proposal->record, wanted) || stays_inside ||
        is_left_to_requests(proposal, wanted) || is_allowed(wanted, verdict))
        return;
    const char *what = arena_format(arena, "Connecting to %s", wanted->target);
    const struct proposed rule = {"connect", wanted->target, options_for(arena, wanted),
                                  comment_for(arena, wanted)};
    if (verdict.protocols == 0 && verdict.origin != ORIGIN_BASELINE)
        proposal_note_denial(proposal, what, verdict.origin);
    else if (connection->failed)
        proposal_note(proposal, "%s: the attempt failed.", what);
    else if (connection->proxied_port != 0 && wanted->named.name == NULL)
        proposal_note(proposal, "Asking a proxy for %s: that is no host name.", connection->claim);
    else if (!proposal_add(proposal, rule))
        proposal_note(proposal, "%s: %s.", what,
                      wanted->protocol == PROTOCOL_UDP
                          ? "UDP needs `network direct`"
                          : "no rule for it holds together with the others");
}

static bool is_published(const struct policy *policy, uint16_t port)
{
    FOR_EACH(rule, policy->listens)
        if (rule->port == port)
            return true;
    return false;
}

/* Connections that spoke come first: they show the protocol, and their rules cover the rest. */
void propose_connections(struct proposal *proposal)
{
    const struct naming naming = naming_open(proposal->record);
    for (int silent = 0; silent <= 1; silent++)
        FOR_EACH(connection, proposal->record->connections)
            if (((*connection)->protocol == 0) == silent) {
                const struct wanted_connection wanted =
                    describe_connection(proposal, &naming, *connection);
                grant(proposal, &wanted);
            }
    FOR_EACH(served, proposal->record->served)
        if (served->chosen && !is_published(proposal_policy(proposal), served->port))
            proposal_note(proposal, "A server on port %u: clients outside need `listen %u`.",
                          served->port, served->port);
}
