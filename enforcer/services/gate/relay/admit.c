/*
 * This file decides whether a connection may go on, and which inspector must clear it first. It
 * runs in the gate, which has no privilege.
 */
#include "enforcer/lib/match/http_rules.h"
#include "enforcer/services/gate/relay/connection.h"
#include "enforcer/services/gate/relay/connection_state.h"

static const struct {
    uint32_t protocols;
    struct inspector *(*make)(const struct site *site);
} inspectors[] = {
    {PROTOCOL_TLS | PROTOCOL_HTTP, either_inspector},
    {PROTOCOL_TLS, tls_inspector},
    {PROTOCOL_HTTP, http_inspector},
};

/* Takes the least demanding of the protocols. One that the gate cannot enforce allows nothing. */
static void admit(struct connection *connection, uint32_t protocols)
{
    if (protocols & PROTOCOL_TCP) {
        connection_dial(connection);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(inspectors); i++) {
        if ((protocols & inspectors[i].protocols) != inspectors[i].protocols)
            continue;
        connection->stage = STAGE_GREETING;
        connection->inspector = inspectors[i].make(&connection->site);
        connection->inspector->accepts_ech = protocols & PROTOCOL_ECH;
        connection->request.inspector = connection->reply.listener = connection->inspector;
        flow_wake(&connection->request);
        return;
    }
    connection_refuse(connection, ruling_refused_by(connection->verdict.origin));
}

/* Whatever else is granted, an inspected host takes nothing but requests that the gate has read. */
static void admit_inspected(struct connection *connection)
{
    struct host_verdict *verdict = &connection->verdict;
    const uint32_t granted =
        verdict->protocols &
        (verdict->protocols & PROTOCOL_REQUESTS ? PROTOCOL_REQUESTS : PROTOCOL_TCP | PROTOCOL_TLS);
    verdict->private_protocols = verdict->private_protocols & granted ? PROTOCOL_TLS : 0;
    if (granted != 0)
        interception_begin(connection);
    else
        connection_refuse(connection, verdict->protocols == 0
                                          ? ruling_refused_by(verdict->origin)
                                          : (struct ruling){.cause = CAUSE_NO_RULE});
}

static void on_dialled(void *owner, const struct dial_result *result)
{
    struct connection *connection = owner;
    connection->dial = NULL;
    connection->reached = result->address;
    const uint32_t private_protocols = connection->verdict.private_protocols;
    if (connection->intercepted) {
        interception_dialled(connection, result);
    } else if (result->socket >= 0) {
        connection_report(connection, result->ruling);
        if (result->forwards)
            connection_forward(connection);
        connection_relay(connection, result->socket);
    } else if (result->ruling.cause == CAUSE_PRIVATE && connection->inspector == NULL &&
               private_protocols != 0) {
        /* `tcp` may not go there, but a stricter rule for the same site says `private`. */
        admit(connection, private_protocols);
    } else {
        connection_refuse(connection, result->ruling);
    }
}

void connection_dial(struct connection *connection)
{
    struct meter *spent =
        connection->counted ? NULL : meters_use(&connection->meters, (double)now_ms() / 1000);
    if (spent != NULL) {
        connection_refuse_for(connection, spent);
        return;
    }
    connection->counted = true;
    connection->stage = STAGE_DIALLING;
    const struct inspector *inspector = connection->inspector;
    enum protocol protocol = PROTOCOL_TCP;
    if (inspector != NULL)
        protocol = inspector->saw_ech ? PROTOCOL_ECH : inspector->protocol;
    const struct dial_request wanted = {
        .site = &connection->site,
        .may_be_private = connection->verdict.private_protocols & protocol,
        .is_plain_http = protocol == PROTOCOL_HTTP,
        .inside = connection->inbound,
        .owner = connection,
    };
    connection->dial = dial_begin(connection->gate, wanted, on_dialled);
}

static void on_answer(struct waiter *waiter, struct ruling ruling)
{
    struct connection *connection = OWNER_OF(waiter, struct connection, waiter);
    const struct site *site = &connection->site;
    if (ruling.cause != CAUSE_NONE)
        connection_refuse(connection, ruling);
    else if (host_is_inspected(&connection->gate->bundle.policy, site->name, site->port))
        admit_inspected(connection);
    else
        admit(connection, connection->verdict.protocols);
}

/* Nobody is asked about a connection that a spent budget would refuse anyway. */
static void ask_if_needed(struct connection *connection)
{
    const struct site *site = &connection->site;
    const struct event event = {.kind = EVENT_CONNECT,
                                .origin = connection->verdict.origin,
                                .address = site->address,
                                .port = site->port};
    struct ruling ruling = {.cause = CAUSE_NONE};
    connection->waiter.answered = on_answer;
    if (connection->verdict.asks) {
        struct meter *spent = meters_spent(&connection->meters, (double)now_ms() / 1000);
        if (spent != NULL) {
            connection_refuse_for(connection, spent);
            return;
        }
        ruling = ask_about(&connection->waiter, event, (const char *[]){site->name, NULL});
    }
    if (ruling.cause != CAUSE_ASKED)
        on_answer(&connection->waiter, ruling);
}

static void open_connection(struct connection *connection, int client)
{
    connection->reached = connection->site.address;
    connection_prepare(connection, client);
    if (!connection_register(connection))
        connection_refuse(
            connection,
            (struct ruling){.cause = CAUSE_EXHAUSTED,
                            .detail = "the gate carries as many connections as it can; close idle "
                                      "ones, or raise the launcher's `ulimit -Hn`, up to 33,400"});
    else
        ask_if_needed(connection);
}

void connection_open_outbound(struct gate *gate, int client, const struct site *site)
{
    struct connection *connection = allocate(sizeof(*connection));
    *connection = (struct connection){
        .gate = gate,
        .site = *site,
        .verdict = site_verdict(&gate->bundle, site),
        .meters = meters_for_site(gate->host_meters, &gate->bundle.policy, site),
    };
    open_connection(connection, client);
}

void connection_open_inbound(struct gate *gate, int client, const struct site *site)
{
    struct connection *connection = allocate(sizeof(*connection));
    *connection = (struct connection){.gate = gate, .site = *site, .inbound = true};
    FOR_EACH(rule, gate->bundle.policy.listens)
        if (rule->port == site->port && site_is_localhost(site))
            connection->verdict =
                (struct host_verdict){PROTOCOL_TCP, PROTOCOL_TCP, rule->origin, false};
    open_connection(connection, client);
}
