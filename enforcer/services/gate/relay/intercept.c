/*
 * This file relays a connection to an inspected host, with two TLS links and an HTTP exchange
 * between them in place of the flows. The server is dialled when the first request has been
 * allowed, and serves this client only. It runs in the gate, which has no privilege.
 */
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "enforcer/services/gate/exchange/http_exchange.h"
#include "enforcer/services/gate/relay/connection_state.h"
#include "enforcer/services/gate/send_events.h"
#include "enforcer/services/gate/tls/contexts.h"
#include "enforcer/services/gate/tls/link.h"

#define HANDSHAKE_SECONDS 30.0
enum {
    ROUNDS_A_TURN = 8, /* so that a fast connection starves no other */
    LINGER_MS = 30000,
};

/* One peer, and the bytes on their way to it. */
struct side {
    struct tls_link link;
    struct bandwidth_turn turn;
    struct interception *owner;
    bool has_dropped; /* bytes that the peer would no longer take */
};

struct interception {
    struct inspector inspector; /* what the connection knows it as */
    struct connection *connection;
    struct http_exchange exchange;
    struct side client;
    struct side server;
    bool client_has_sent;
    struct meter *spent; /* an `upload` that ran out */
    int64_t linger_until;
    ev_timer next_turn;
    ev_timer silence;
};

static struct interception *interception_of(const struct connection *connection)
{
    return OWNER_OF(connection->inspector, struct interception, inspector);
}

static bool is_gone(const struct tls_link *link)
{
    return link->state > LINK_OPEN;
}

static void stop_side(struct side *side)
{
    link_stop(&side->link);
    bandwidth_cancel(&side->turn);
}

static void stop(struct interception *interception)
{
    stop_side(&interception->client);
    stop_side(&interception->server);
    ev_timer_stop(EV_DEFAULT, &interception->next_turn);
    ev_timer_stop(EV_DEFAULT, &interception->silence);
}

static void destroy(struct inspector *inspector)
{
    struct interception *interception = OWNER_OF(inspector, struct interception, inspector);
    stop(interception);
    exchange_free(&interception->exchange);
    free(interception);
}

static void fail_server(struct interception *interception, struct ruling ruling)
{
    connection_report(interception->connection, ruling);
    exchange_answer_ruling(&interception->exchange, ruling);
}

static void refuse_for(struct interception *interception, struct meter *spent)
{
    report_limit_once(spent->origin, &spent->reported);
    connection_report(interception->connection,
                      (struct ruling){.cause = CAUSE_BUDGET, .origin = spent->origin});
    exchange_answer_spent(&interception->exchange, spent);
}

/* Every byte that leaves is measured here. `flow` only keeps the count, and names the meters. */
static bool send_some(struct side *side, struct buffer *bytes, struct flow *flow)
{
    struct tls_link *link = &side->link;
    if (bytes->size == 0 || link->state < LINK_OPEN)
        return false;
    if (link->shut) {
        if (side == &side->owner->server && !side->has_dropped)
            connection_note_peer_left(side->owner->connection);
        side->has_dropped = true;
        buffer_free(bytes);
        return true;
    }
    if (link->committed == 0) {
        const size_t wanted = meters_allow_upload(flow->meters, MIN(bytes->size, LINK_RECORD_SIZE),
                                                  &side->owner->spent);
        link->committed = wanted == 0 ? 0 : bandwidth_allow(&side->turn, wanted);
        flow->moved += link->committed;
        meters_count_upload(flow->meters, link->committed);
        bandwidth_count(link->committed);
    }
    return link->committed > 0 && link_write(link, bytes);
}

static void dial(struct interception *interception)
{
    struct connection *connection = interception->connection;
    struct meter *spent = meters_use(&connection->meters, (double)now_ms() / 1000);
    connection->counted = true;
    if (spent != NULL)
        refuse_for(interception, spent);
    else
        connection_dial(connection);
}

static char *describe_server_fault(const struct tls_link *link)
{
    if (link->reason == SSL_R_CERTIFICATE_VERIFY_FAILED)
        return format_text("the server could not be verified: %s; if its authority is a private "
                           "one, name that in the launcher's SSL_CERT_FILE",
                           link->fault);
    if (link->reason == SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED)
        return format_text("the server wants a client certificate, which cannot pass inspection; "
                           "grant the host with `connect` alone");
    return format_text("the gate's TLS with the server failed: %s; check that the port speaks TLS "
                       "1.2 or later, or grant the host with `connect` alone",
                       link->fault);
}

static void fail_server_link(struct interception *interception)
{
    const struct tls_link *link = &interception->server.link;
    FREEING char *const detail = describe_server_fault(link);
    if (link->is_full)
        exchange_run_out_of_room(&interception->exchange);
    else
        fail_server(interception, (struct ruling){.cause = CAUSE_UNVERIFIED, .detail = detail});
}

static void handshake_with_server(struct interception *interception)
{
    struct tls_link *link = &interception->server.link;
    link_handshake(link);
    if (link->state == LINK_FAILED) {
        fail_server_link(interception);
    } else if (link->state == LINK_OPEN) {
        interception->connection->stage = STAGE_RELAYING;
        connection_report(interception->connection, (struct ruling){.cause = CAUSE_NONE});
    }
}

static bool read_server(struct interception *interception)
{
    static const enum ending endings[] = {[LINK_CLOSED] = ENDING_CLEAN,
                                          [LINK_DROPPED] = ENDING_DROPPED,
                                          [LINK_FAILED] = ENDING_RESET};
    struct http_exchange *exchange = &interception->exchange;
    struct tls_link *link = &interception->server.link;
    if (!exchange_wants_server(exchange) || !link_read(link, &exchange->from_server))
        return false;
    /*
     * Only a reset by the server is passed on without a report. An alert comes here too, since in
     * TLS 1.3 a server objects to the handshake only after the client has finished it.
     */
    if (link->is_full || (link->state == LINK_FAILED && link->reason != 0))
        fail_server_link(interception);
    if (is_gone(link) && exchange->stage != EXCHANGE_OVER) {
        connection_note_peer_left(interception->connection);
        exchange_server_ended(exchange, endings[link->state]);
    }
    exchange_advance(exchange);
    return true;
}

/* Nothing goes to the server before its certificate has been verified. */
static bool serve_server(struct interception *interception)
{
    struct connection *connection = interception->connection;
    struct http_exchange *exchange = &interception->exchange;
    struct side *server = &interception->server;
    if (exchange->stage == EXCHANGE_OVER || exchange_is_waiting(exchange))
        return false;
    if (!connection->counted && exchange->to_server.size > 0)
        dial(interception);
    if (connection->stage == STAGE_DIALLING && server->link.state != LINK_ABSENT)
        handshake_with_server(interception);
    if (connection->stage != STAGE_RELAYING)
        return exchange->stage == EXCHANGE_OVER;

    const bool sent = send_some(server, &exchange->to_server, &connection->request);
    if (interception->spent != NULL) {
        refuse_for(interception, interception->spent);
        return true;
    }
    /* The client's end is passed on, so that a server stops work that nobody waits for. */
    if (is_gone(&interception->client.link) && exchange->to_server.size == 0 &&
        exchange->from_client.size == 0)
        link_shut(&server->link, true);
    return read_server(interception) || sent;
}

static bool read_client(struct interception *interception)
{
    struct http_exchange *exchange = &interception->exchange;
    if (!exchange_wants_client(exchange) ||
        !link_read(&interception->client.link, &exchange->from_client))
        return false;
    const bool is_full = interception->client.link.is_full;
    interception->client_has_sent |= exchange->from_client.size > 0 || is_full;
    if (is_full)
        exchange_run_out_of_room(exchange);
    exchange_advance(exchange);
    return true;
}

static void release_server(struct interception *interception)
{
    struct connection *connection = interception->connection;
    if (connection->dial != NULL)
        dial_cancel(connection->dial);
    connection->dial = NULL;
    if (interception->server.link.state >= LINK_OPEN)
        link_shut(&interception->server.link, true);
    stop_side(&interception->server);
}

static void end(struct interception *interception)
{
    struct connection *connection = interception->connection;
    const struct http_exchange *exchange = &interception->exchange;
    /* A probe of the port: allowed, though nothing needed to go out. */
    if (!interception->client_has_sent)
        connection_report(connection, (struct ruling){.cause = CAUSE_NONE});
    connection->broken = exchange->stage == EXCHANGE_OVER && exchange->ending == ENDING_RESET;
    connection->reply_shut = interception->client.link.shut;
    connection->request_shut = interception->server.link.shut || exchange->stage == EXCHANGE_OVER;
    stop(interception);
    if (connection->stage == STAGE_RELAYING)
        connection_settle(connection);
    else
        connection_end(connection);
}

/*
 * Ends both links of an exchange that is over, and returns whether the sockets may now be closed. A
 * client that is still sending would lose the answer to a reset, so its bytes are dropped first.
 */
static bool wind_down(struct interception *interception)
{
    const struct http_exchange *exchange = &interception->exchange;
    struct tls_link *client = &interception->client.link;
    release_server(interception);
    if (exchange->to_client.size > 0)
        return false;
    if (exchange->ending == ENDING_RESET)
        return true;
    if (interception->linger_until == 0)
        interception->linger_until = now_ms() + LINGER_MS;
    const bool shut = link_shut(client, exchange->ending == ENDING_CLEAN);
    return (shut && is_gone(client)) || now_ms() >= interception->linger_until;
}

static bool is_finished(struct interception *interception)
{
    const struct http_exchange *exchange = &interception->exchange;
    const struct tls_link *client = &interception->client.link;
    if (exchange->stage == EXCHANGE_OVER)
        return wind_down(interception);
    const bool has_left = is_gone(client) || (client->shut && !exchange_wants_client(exchange));
    if (!has_left || exchange->to_server.size > 0)
        return false;
    /* Only a client that closed its sending side with TLS's closing alert can still be listening.
     */
    if (client->state != LINK_CLOSED || client->shut)
        return true;
    return exchange->to_client.size == 0 &&
           (exchange->stage == EXCHANGE_IDLE || exchange_is_within_request(exchange));
}

static bool awaits_client(const struct interception *interception)
{
    const struct http_exchange *exchange = &interception->exchange;
    return interception->client.link.state == LINK_HANDSHAKE ||
           (exchange->stage == EXCHANGE_IDLE && exchange_is_within_request(exchange));
}

/* How long the connection may now stay silent; 0 is for ever. */
static ev_tstamp silence_limit(const struct interception *interception)
{
    const struct http_exchange *exchange = &interception->exchange;
    if (awaits_client(interception) || interception->linger_until != 0)
        return SILENCE_SECONDS;
    if (interception->server.link.state == LINK_HANDSHAKE)
        return HANDSHAKE_SECONDS;
    return exchange->stage == EXCHANGE_OVER || is_gone(&interception->client.link) ? PROBE_SECONDS
                                                                                   : 0;
}

static struct ruling ruling_for_handshake(const struct interception *interception)
{
    const struct tls_link *client = &interception->client.link;
    if (client->is_full)
        return (struct ruling){.cause = CAUSE_EXHAUSTED, .detail = client->fault};
    if (interception->inspector.refusal != CAUSE_NONE || client->peer_left)
        return (struct ruling){.cause = interception->inspector.refusal};
    if (client->peer_objected)
        return (struct ruling){.cause = CAUSE_UNTRUSTED};
    return (struct ruling){
        .cause = CAUSE_MALFORMED,
        .detail = client->reason == SSL_R_NO_APPLICATION_PROTOCOL
                      ? "the client insists on a protocol such as HTTP/2, and an inspected host "
                        "speaks HTTP/1.1; let it fall back, or grant the host with `connect` alone"
                      : "the client did not speak TLS 1.2 or later, which an inspected host needs; "
                        "use an https:// URL, or grant the host with `connect` alone"};
}

static void refuse_handshake(struct interception *interception)
{
    const struct ruling ruling = ruling_for_handshake(interception);
    if (ruling.cause == CAUSE_NONE)
        end(interception);
    else
        connection_refuse(interception->connection, ruling);
}

/* Returns whether there may be more to do at once. */
static bool move_bytes(struct interception *interception)
{
    bool moved = interception->client.link.state != LINK_HANDSHAKE;
    for (size_t round = 0; moved && round < ROUNDS_A_TURN; round++) {
        interception->client.link.awaited = interception->server.link.awaited = 0;
        moved = read_client(interception);
        moved |= serve_server(interception);
        moved |= send_some(&interception->client, &interception->exchange.to_client,
                           &interception->connection->reply);
    }
    return moved;
}

/* It may end the connection, so it comes last in its caller. */
static void run(void *owner)
{
    struct interception *interception = owner;
    struct tls_link *client = &interception->client.link;
    if (client->state == LINK_HANDSHAKE) {
        link_handshake(client);
        if (client->state == LINK_FAILED) {
            refuse_handshake(interception);
            return;
        }
    }
    const bool has_more = move_bytes(interception);
    if (interception->exchange.failure.cause != CAUSE_NONE)
        connection_report(interception->connection, interception->exchange.failure);
    interception->exchange.failure.cause = CAUSE_NONE;
    if (is_finished(interception)) {
        end(interception);
        return;
    }
    link_watch(client);
    link_watch(&interception->server.link);
    if (has_more)
        ev_timer_start(EV_DEFAULT, &interception->next_turn);
    interception->silence.repeat = silence_limit(interception);
    ev_timer_again(EV_DEFAULT, &interception->silence);
}

static void on_next_turn(struct ev_loop *loop UNUSED, ev_timer *watcher, int events UNUSED)
{
    run(OWNER_OF(watcher, struct interception, next_turn));
}

/* A server need not keep an idle connection for as long as a person takes, so it is dialled anew.
 */
static void on_answer(struct waiter *waiter, struct ruling answer)
{
    struct interception *interception = OWNER_OF(waiter, struct interception, exchange.waiter);
    struct connection *connection = interception->connection;
    exchange_take_answer(&interception->exchange, answer);
    if (connection->stage == STAGE_RELAYING && interception->exchange.stage == EXCHANGE_ACTIVE) {
        release_server(interception);
        close(connection->request.to);
        connection->request.to = connection->reply.from = -1;
        connection_dial(connection);
    }
    run(interception);
}

static void on_bandwidth(struct bandwidth_turn *turn)
{
    run(OWNER_OF(turn, struct side, turn)->owner);
}

static void on_silence(struct ev_loop *loop UNUSED, ev_timer *watcher, int events UNUSED)
{
    struct interception *interception = OWNER_OF(watcher, struct interception, silence);
    struct connection *connection = interception->connection;
    struct ruling timeout = {.cause = CAUSE_TIMEOUT};
    if (interception->client.turn.waiting || interception->server.turn.waiting)
        return;
    if (interception->server.link.state == LINK_HANDSHAKE) {
        timeout.detail = "the server was silent for 30 s in its TLS handshake; check that the port "
                         "speaks TLS";
        fail_server(interception, timeout);
        run(interception);
    } else if (awaits_client(interception)) {
        timeout.detail = "the client was silent for 10 s in its TLS handshake or a request's head; "
                         "the gate waits for neither on a host that `connect ... tcp` alone grants";
        connection_refuse(connection, timeout);
    } else if (interception->linger_until != 0 ||
               (connection_has_lost_peer(connection, connection->request.from) &&
                interception->exchange.to_server.size == 0)) {
        end(interception);
    }
}

void interception_begin(struct connection *connection)
{
    struct interception *interception = allocate(sizeof(*interception));
    const struct side side = {.turn.come = on_bandwidth, .owner = interception};
    *interception = (struct interception){
        .inspector = {.destroy = destroy, .site = &connection->site, .protocol = PROTOCOL_TLS},
        .connection = connection,
        .client = side,
        .server = side,
    };
    connection->inspector = &interception->inspector;
    connection->intercepted = true;
    exchange_init(&interception->exchange, connection->gate, &connection->site);
    interception->exchange.waiter.answered = on_answer;
    ev_timer_init(&interception->next_turn, on_next_turn, 0, 0);
    ev_init(&interception->silence, on_silence);
    link_start(&interception->client.link, context_accept(&interception->inspector),
               connection->request.from, run, interception);
    run(interception);
}

void interception_dialled(struct connection *connection, const struct dial_result *result)
{
    struct interception *interception = interception_of(connection);
    connection->request.to = connection->reply.from = result->socket;
    if (result->socket >= 0)
        link_start(&interception->server.link, context_connect(connection->site.name),
                   result->socket, run, interception);
    else
        fail_server(interception, result->ruling);
    run(interception);
}

size_t interception_backlog(const struct connection *connection)
{
    const struct http_exchange *exchange = &interception_of(connection)->exchange;
    return exchange->to_server.size + exchange->from_client.size;
}

void interception_drain(struct connection *connection)
{
    struct interception *interception = interception_of(connection);
    if (is_gone(&interception->client.link) && interception->exchange.to_server.size == 0)
        end(interception);
}
