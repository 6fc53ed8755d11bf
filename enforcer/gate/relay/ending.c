/* Keeps the list of connections, reports them, and ends them: one at a time, or all with the run.
 */
#include <linux/sockios.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "enforcer/gate/listener.h"
#include "enforcer/gate/relay/connection.h"
#include "enforcer/gate/relay/state.h"
#include "enforcer/gate/report.h"

#define POLL_SECONDS 0.002
enum {
    SETTLE_MS = 5000,
    DRAIN_MS = 5000,
    DRAIN_UNUSED_MS = 250, /* for a connection that has no server yet and nothing to send */
};

static LIST_HEAD(, connection) connections;
static size_t connection_count;
static ev_timer drain_timer;
static int64_t drain_start;

bool connection_register(struct connection *connection)
{
    LIST_INSERT_HEAD(&connections, connection, link);
    return ++connection_count <= connection->gate->connections_max;
}

static struct event event_about(const struct connection *connection, enum event_kind kind)
{
    const struct inspector *inspector = connection->inspector;
    return (struct event){
        .kind = kind,
        .origin = connection->verdict.origin,
        .address = connection->reached,
        .port = connection->site.port,
        .protocol = inspector != NULL ? inspector->protocol : PROTOCOL_TCP,
    };
}

void connection_report(const struct connection *connection, struct ruling ruling)
{
    struct event event =
        event_about(connection, connection->inbound ? EVENT_INBOUND : EVENT_CONNECT);
    event.cause = ruling.cause;
    if (ruling.origin != ORIGIN_BASELINE)
        event.origin = ruling.origin;
    const bool has_claim = ruling.cause == CAUSE_WRONG_NAME;
    report(&event, connection->site.name, has_claim ? connection->inspector->claimed : NULL);
}

/* The flow whose source is the workload. */
static const struct flow *outward(const struct connection *connection)
{
    return connection->inbound ? &connection->reply : &connection->request;
}

static void report_close(const struct connection *connection)
{
    struct event event = event_about(connection, EVENT_CLOSE);
    event.sent = outward(connection)->moved;
    event.received = connection->request.moved + connection->reply.moved - event.sent;
    report(&event, connection->site.name, NULL);
}

static void close_socket(int socket, bool with_reset)
{
    if (socket >= 0 && with_reset)
        socket_reset(socket);
    else if (socket >= 0)
        close(socket);
}

void connection_end(struct connection *connection)
{
    if (connection->stage >= STAGE_RELAYING)
        report_close(connection);
    flow_stop(&connection->request);
    flow_stop(&connection->reply);
    ev_timer_stop(EV_DEFAULT, &connection->timer);
    if (connection->dial != NULL)
        dial_cancel(connection->dial);
    if (connection->inspector != NULL)
        connection->inspector->destroy(connection->inspector);
    close_socket(connection->request.from, connection->broken);
    close_socket(connection->request.to, connection->broken);
    LIST_REMOVE(connection, link);
    connection_count--;
    free(connection->meters.items);
    free(connection);
}

void connection_refuse(struct connection *connection, struct ruling ruling)
{
    connection_report(connection, ruling);
    connection->broken = true;
    connection_end(connection);
}

void connection_refuse_for(struct connection *connection, struct meter *spent)
{
    report_limit_once(spent->origin, &spent->reported);
    connection_refuse(connection, (struct ruling){CAUSE_BUDGET, spent->origin});
}

static int queued(int socket, unsigned long which)
{
    int size = 0;
    return socket >= 0 && ioctl(socket, which, &size) == 0 ? size : 0;
}

/* Whether a close could still cost the peer bytes. A socket that was reset keeps its old count. */
static bool is_delivering(const struct flow *flow, bool shut)
{
    struct sockaddr_storage peer;
    socklen_t length = sizeof(peer);
    const int end_marker = shut ? 1 : 0;
    return queued(flow->to, SIOCOUTQ) > end_marker &&
           getpeername(flow->to, (struct sockaddr *)&peer, &length) == 0;
}

static void on_settle(struct ev_loop *loop, ev_timer *watcher, int events UNUSED)
{
    struct connection *connection = OWNER_OF(watcher, struct connection, timer);
    const bool delivering = is_delivering(&connection->request, connection->request_shut) ||
                            is_delivering(&connection->reply, connection->reply_shut);
    if (!delivering || now_ms() >= connection->settle_by) {
        connection_end(connection);
        return;
    }
    watcher->repeat += POLL_SECONDS;
    ev_timer_again(loop, watcher);
}

void connection_settle(struct connection *connection)
{
    connection->stage = STAGE_SETTLING;
    connection->settle_by = now_ms() + SETTLE_MS;
    flow_stop(&connection->request);
    flow_stop(&connection->reply);
    ev_timer_stop(EV_DEFAULT, &connection->timer);
    ev_timer_init(&connection->timer, on_settle, 0, 0);
    on_settle(EV_DEFAULT, &connection->timer, EV_TIMER);
}

static void drain(struct connection *connection, int64_t elapsed)
{
    const struct flow *flow = outward(connection);
    const bool is_unused = connection->stage < STAGE_RELAYING && !connection->intercepted &&
                           flow->held.size == 0 && queued(flow->from, FIONREAD) == 0;
    if (elapsed >= DRAIN_MS || (is_unused && elapsed >= DRAIN_UNUSED_MS)) {
        if (connection->stage < STAGE_RELAYING)
            connection_report(connection, (struct ruling){.cause = CAUSE_TIMEOUT});
        connection->broken = true;
        connection_end(connection);
    } else if (connection->intercepted && connection->stage != STAGE_SETTLING) {
        interception_drain(connection);
    } else if (connection->stage == STAGE_RELAYING && flow->state != FLOW_OPEN) {
        connection_settle(connection);
    }
}

static void on_drain(struct ev_loop *loop, ev_timer *watcher UNUSED, int events UNUSED)
{
    const int64_t elapsed = now_ms() - drain_start;
    struct connection *next = NULL;
    for (struct connection *each = LIST_FIRST(&connections); each != NULL; each = next) {
        next = LIST_NEXT(each, link);
        drain(each, elapsed);
    }
    if (connection_count == 0)
        ev_break(loop, EVBREAK_ALL);
}

void connections_drain(void)
{
    drain_start = now_ms();
    ev_timer_init(&drain_timer, on_drain, 0, POLL_SECONDS);
    ev_timer_start(EV_DEFAULT, &drain_timer);
}
