/*
 * This file keeps the list of connections, reports them, and ends them: one at a time, or all with
 * the run. It runs in the gate, which has no privilege.
 */
#include <linux/sockios.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "enforcer/services/gate/listener.h"
#include "enforcer/services/gate/relay/connection.h"
#include "enforcer/services/gate/relay/connection_state.h"
#include "enforcer/services/gate/send_events.h"

#define POLL_SECONDS 0.002
#define SLOWEST_POLL_SECONDS 0.05
enum {
    SETTLE_MS = 5000,
    /* After the workload's exit, how long a connection may deliver nothing. */
    STALL_MS = 30000,
    STALL_EMPTY_MS = 5000, /* if it has nothing to send */
    STALL_UNUSED_MS = 250, /* and no server either */
    HURRY_MS = 1000,
};

static LIST_HEAD(, connection) connections;
static size_t connection_count;
static ev_timer drain_timer;
static int64_t drain_end = INT64_MAX;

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

static void report_loss(const struct connection *connection, struct ruling ruling, uint64_t unsent)
{
    struct event event =
        event_about(connection, connection->inbound ? EVENT_INBOUND : EVENT_CONNECT);
    event.cause = ruling.cause;
    event.unsent = unsent;
    if (ruling.origin != ORIGIN_BASELINE)
        event.origin = ruling.origin;
    const char *claimed = ruling.cause == CAUSE_WRONG_NAME ? connection->inspector->claimed : "";
    const char *name = connection->site.name;
    if (ruling.detail != NULL)
        report_strings(&event, (const char *[]){name, claimed, ruling.detail, NULL});
    else
        report(&event, name, *claimed != '\0' ? claimed : NULL);
}

/* The flow whose source is the workload. */
static const struct flow *outward(const struct connection *connection)
{
    return connection->inbound ? &connection->reply : &connection->request;
}

static size_t queued(int socket, unsigned long which)
{
    int size = 0;
    return socket >= 0 && ioctl(socket, which, &size) == 0 ? (size_t)size : 0;
}

/* The workload's bytes that have not reached the outer socket. Its own socket may hold more. */
static size_t backlog(const struct connection *connection)
{
    const struct flow *flow = outward(connection);
    return queued(flow->from, FIONREAD) +
           (connection->intercepted ? interception_backlog(connection) : flow_backlog(flow));
}

static bool is_draining(void)
{
    return ev_is_active(&drain_timer);
}

/*
 * The workload's `connect` and `send` have succeeded, so it learns of a failure only if it reads.
 * One that has exited cannot, and under `tcp` it may never mean to.
 */
void connection_report(const struct connection *connection, struct ruling ruling)
{
    const bool may_go_unnoticed = is_draining() || connection->inspector == NULL;
    report_loss(connection, ruling,
                ruling.cause != CAUSE_NONE && may_go_unnoticed ? backlog(connection) : 0);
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
    ask_cancel(&connection->waiter);
    ev_timer_stop(EV_DEFAULT, &connection->timer);
    if (connection->dial != NULL)
        dial_cancel(connection->dial);
    if (connection->inspector != NULL)
        connection->inspector->destroy(connection->inspector);
    close_socket(connection->request.from, connection->broken);
    close_socket(connection->request.to, connection->broken);
    LIST_REMOVE(connection, link);
    connection_count--;
    free(connection->request.forwarder);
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
    connection_refuse(connection, (struct ruling){.cause = CAUSE_BUDGET, .origin = spent->origin});
}

/* Whether a close could still cost the peer bytes. A socket that was reset keeps its old count. */
static bool is_delivering(const struct flow *flow, bool shut)
{
    struct sockaddr_storage peer;
    socklen_t length = sizeof(peer);
    const size_t end_marker = shut ? 1 : 0;
    return queued(flow->to, SIOCOUTQ) > end_marker &&
           getpeername(flow->to, (struct sockaddr *)&peer, &length) == 0;
}

bool connection_makes_progress(struct connection *connection)
{
    const uint64_t before = connection->delivered;
    connection->delivered = connection->request.moved - queued(connection->request.to, SIOCOUTQ) +
                            connection->reply.moved - queued(connection->reply.to, SIOCOUTQ);
    if (connection->delivered != before)
        connection->progress_at = now_ms();
    return connection->delivered != before;
}

/* After a clean close the kernel goes on sending, as it would have for the workload itself. */
static void on_settle(struct ev_loop *loop, ev_timer *watcher, int events UNUSED)
{
    struct connection *connection = OWNER_OF(watcher, struct connection, timer);
    const bool delivering = is_delivering(&connection->request, connection->request_shut) ||
                            is_delivering(&connection->reply, connection->reply_shut);
    (void)connection_makes_progress(connection);
    if (!delivering || now_ms() >= MIN(connection->progress_at + SETTLE_MS, drain_end)) {
        connection_end(connection);
        return;
    }
    watcher->repeat = MIN(watcher->repeat + POLL_SECONDS, SLOWEST_POLL_SECONDS);
    ev_timer_again(loop, watcher);
}

void connection_note_peer_left(const struct connection *connection)
{
    if (is_draining() && backlog(connection) > 0)
        connection_report(connection,
                          (struct ruling){.cause = CAUSE_UNREACHABLE,
                                          .detail = "the peer hung up after the command had ended; "
                                                    "have the command wait for its answer"});
}

void connection_settle(struct connection *connection)
{
    const struct flow *flow = outward(connection);
    if (flow->state != FLOW_ENDED && !flow->source_failed && !connection->intercepted)
        connection_note_peer_left(connection);
    connection->stage = STAGE_SETTLING;
    connection->progress_at = now_ms();
    flow_stop(&connection->request);
    flow_stop(&connection->reply);
    ev_timer_stop(EV_DEFAULT, &connection->timer);
    ev_timer_init(&connection->timer, on_settle, 0, 0);
    on_settle(EV_DEFAULT, &connection->timer, EV_TIMER);
}

static void abandon(struct connection *connection, bool has_stalled)
{
    struct ruling ruling = {.cause = CAUSE_TIMEOUT};
    const struct flow *flow = outward(connection);
    const size_t unsent =
        backlog(connection) + (is_delivering(flow, false) ? queued(flow->to, SIOCOUTQ) : 0);
    if (connection->dial != NULL)
        ruling.detail = dial_describe_wait(connection->dial);
    else if (unsent == 0)
        ruling.detail = "the run ended before the connection was used";
    else if (has_stalled)
        ruling.detail = "the peer stopped taking data after the command had ended; have the "
                        "command wait for its answer";
    else
        ruling.detail = "a limit or a signal ended the run while the gate was still sending; give "
                        "the run more time";
    if (unsent > 0 || connection->stage < STAGE_RELAYING)
        report_loss(connection, ruling, unsent);
    connection->broken = true;
    connection_end(connection);
}

static int64_t stall_limit_ms(const struct connection *connection)
{
    if (backlog(connection) > 0)
        return STALL_MS;
    return connection->stage < STAGE_RELAYING && !connection->intercepted ? STALL_UNUSED_MS
                                                                          : STALL_EMPTY_MS;
}

static void drain(struct connection *connection)
{
    if (connection->stage == STAGE_SETTLING)
        return;
    /* A dial has timers of its own, and says better what failed. */
    if (connection->dial != NULL && backlog(connection) > 0)
        connection->progress_at = now_ms();
    (void)connection_makes_progress(connection);
    const bool has_stalled = now_ms() - connection->progress_at >= stall_limit_ms(connection);
    if (connection->stage == STAGE_RELAYING && outward(connection)->state != FLOW_OPEN)
        connection_settle(connection);
    else if (has_stalled || now_ms() >= drain_end)
        abandon(connection, has_stalled);
    else if (connection->intercepted)
        interception_drain(connection);
}

static void on_drain(struct ev_loop *loop, ev_timer *watcher, int events UNUSED)
{
    struct connection *next = NULL;
    for (struct connection *each = LIST_FIRST(&connections); each != NULL; each = next) {
        next = LIST_NEXT(each, link);
        drain(each);
    }
    watcher->repeat = MIN(watcher->repeat * 1.1, SLOWEST_POLL_SECONDS);
    if (connection_count == 0)
        ev_break(loop, EVBREAK_ALL);
}

void connections_drain(void)
{
    for (struct connection *each = LIST_FIRST(&connections); each != NULL;
         each = LIST_NEXT(each, link))
        each->progress_at = now_ms();
    ev_timer_init(&drain_timer, on_drain, 0, POLL_SECONDS);
    ev_timer_start(EV_DEFAULT, &drain_timer);
}

void connections_hurry(void)
{
    if (is_draining())
        drain_end = MIN(drain_end, now_ms() + HURRY_MS);
}
