/*
 * This file follows a connection's two flows through half-closes, failures, refusals and silence.
 * It runs in the gate, which has no privilege.
 */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#include "enforcer/services/gate/relay/connection_state.h"
#include "enforcer/services/gate/wire/response.h"

#define BROKEN_SECONDS 5.0

static bool awaits_message(const struct connection *connection)
{
    const struct flow *request = &connection->request;
    return connection->stage == STAGE_GREETING ||
           (request->cleared == 0 && flow_is_undecided(request) &&
            !connection->inspector->awaits_server);
}

/* How long the connection may now stay silent; 0 is for ever. */
static ev_tstamp silence_limit(const struct connection *connection)
{
    if (connection->stage == STAGE_DIALLING)
        return 0; /* the dial has its own timers */
    if (connection->broken)
        return BROKEN_SECONDS;
    if (awaits_message(connection))
        return SILENCE_SECONDS;
    return connection->request_shut || connection->reply_shut ? PROBE_SECONDS : 0;
}

static void restart_timer(struct connection *connection)
{
    connection->timer.repeat = silence_limit(connection);
    ev_timer_again(EV_DEFAULT, &connection->timer);
}

bool connection_has_lost_peer(struct connection *connection, int socket)
{
    const int client = connection->request.from;
    if (!connection->is_probed) {
        (void)setsockopt(client, IPPROTO_TCP, TCP_KEEPIDLE, &(int){(int)PROBE_SECONDS},
                         sizeof(int));
        (void)setsockopt(client, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    }
    connection->is_probed = true;
    struct sockaddr_storage peer;
    return getpeername(socket, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}) != 0;
}

static const char *describe_silence(const struct connection *connection)
{
    if (connection->stage == STAGE_GREETING && connection->request.held.size == 0)
        return "the client sent nothing for 10 s, and the rule's protocol has it speak first; if "
               "the server does, add `tcp` to the rule";
    return "the client stopped for 10 s in the middle of a message; `tcp` on the rule waits for "
           "ever";
}

/* A half-closed connection waits for its answer as long as it would outside. */
static void on_silence(struct ev_loop *loop UNUSED, ev_timer *watcher, int events UNUSED)
{
    struct connection *connection = OWNER_OF(watcher, struct connection, timer);
    const struct flow *open = connection->request_shut ? &connection->reply : &connection->request;
    if (connection->request.turn.waiting || connection->reply.turn.waiting)
        return;
    if (connection->broken) {
        if (!connection_makes_progress(connection))
            connection_end(connection);
    } else if (awaits_message(connection)) {
        connection_refuse(connection, (struct ruling){.cause = CAUSE_TIMEOUT,
                                                      .detail = describe_silence(connection)});
    } else if (connection_has_lost_peer(connection, open->to)) {
        connection->broken = true;
        connection_settle(connection);
    }
}

static void follow_greeting(struct connection *connection)
{
    if (connection->request.cleared > 0) {
        ev_timer_stop(EV_DEFAULT, &connection->timer);
        connection_dial(connection);
    } else if (connection->request.state != FLOW_OPEN) {
        /* A probe of the port: allowed, though nothing needed to go out. */
        connection_report(connection, (struct ruling){.cause = CAUSE_NONE});
        connection->stage = STAGE_RELAYING;
        connection_end(connection);
    } else {
        restart_timer(connection);
    }
}

/* After a failure, a source's end may only be its reset, already seen by the other flow. */
static void pass_end_on(const struct connection *connection, const struct flow *flow, bool *shut)
{
    if (flow->state != FLOW_ENDED || *shut || connection->broken)
        return;
    (void)shutdown(flow->to, SHUT_WR);
    *shut = true;
}

/* A peer's last bytes are delivered before its reset is. */
static void follow_relay(struct connection *connection)
{
    const struct flow *request = &connection->request;
    const struct flow *reply = &connection->reply;
    connection->broken = request->state == FLOW_BROKEN || reply->state == FLOW_BROKEN;
    pass_end_on(connection, request, &connection->request_shut);
    pass_end_on(connection, reply, &connection->reply_shut);

    const struct flow *open = request->state == FLOW_OPEN ? request : reply;
    const struct flow *other = open == request ? reply : request;
    if (open->state == FLOW_OPEN && !other->source_failed)
        restart_timer(connection);
    else if (connection->broken)
        connection_settle(connection);
    else
        connection_end(connection);
}

static void follow(struct connection *connection)
{
    const struct inspector *inspector = connection->inspector;
    if (inspector != NULL && inspector->refusal != CAUSE_NONE)
        connection_refuse(connection,
                          (struct ruling){.cause = inspector->refusal,
                                          .detail = inspector->refusal == CAUSE_EXHAUSTED
                                                        ? BUFFERS_FULL
                                                        : inspector->detail});
    else if (connection->request.state == FLOW_OVER_BUDGET)
        connection_refuse_for(connection, connection->request.spent);
    else if (connection->stage == STAGE_GREETING)
        follow_greeting(connection);
    else if (connection->stage == STAGE_RELAYING)
        follow_relay(connection);
}

static void on_request_run(struct flow *flow)
{
    follow(OWNER_OF(flow, struct connection, request));
}

static void on_reply_run(struct flow *flow)
{
    struct connection *connection = OWNER_OF(flow, struct connection, reply);
    /* Held bytes may have been waiting for what the server has just said. */
    if (flow_is_undecided(&connection->request) && !connection->inspector->awaits_server)
        flow_wake(&connection->request);
    follow(connection);
}

/* The client gets the proxy's own page, but that cannot name the option to mend. */
static bool look_for_login_demand(struct flow *flow)
{
    struct connection *connection = OWNER_OF(flow, struct connection, reply);
    char start[sizeof("HTTP/1.1 407")];
    const ssize_t got = recv(flow->from, start, sizeof(start), MSG_PEEK);
    if (got <= 0)
        return got == 0 || errno != EAGAIN;
    const int status = response_status((struct span){start, (size_t)got});
    if (status == HTTP_STATUS_PROXY_AUTHENTICATION_REQUIRED) {
        FREEING char *const detail = proxy_explain_status(connection->gate->proxy, status);
        connection_report(connection,
                          (struct ruling){.cause = CAUSE_UNREACHABLE, .detail = detail});
    }
    return true;
}

void connection_forward(struct connection *connection)
{
    connection->request.forwarder = forwarder_new(connection->gate->proxy);
    connection->reply.preview = look_for_login_demand;
}

void connection_prepare(struct connection *connection, int client)
{
    static const struct meters unmetered;
    connection->request = (struct flow){
        .from = client, .to = -1, .meters = &connection->meters, .has_run = on_request_run};
    connection->reply =
        (struct flow){.from = -1, .to = client, .meters = &unmetered, .has_run = on_reply_run};
    flow_init(&connection->request);
    flow_init(&connection->reply);
    ev_init(&connection->timer, on_silence);
}

void connection_relay(struct connection *connection, int server)
{
    connection->stage = STAGE_RELAYING;
    connection->request.to = connection->reply.from = server;
    flow_wake(&connection->reply);
    flow_wake(&connection->request);
}
