/*
 * This file moves the bytes of one direction of a connection, within its budgets. It runs in the
 * gate, which has no privilege.
 */
#include "enforcer/services/gate/relay/flow.h"

#include <errno.h>
#include <fcntl.h>

#include "enforcer/services/gate/gate.h"
#include "enforcer/services/gate/relay/pipes.h"

enum {
    COPY_SIZE = 64 << 10,
    HOLD_SIZE = 16 << 10,
};

/* What a flow waits for after a step. */
enum wait {
    WAIT_SOURCE,
    WAIT_DESTINATION,
    WAIT_WAKE, /* a server, its answer, a turn, or nothing more */
};

static uint8_t scratch[COPY_SIZE];

static enum wait end_as(struct flow *flow, enum flow_state state)
{
    flow->state = state;
    return WAIT_WAKE;
}

static enum wait after_empty_read(struct flow *flow, ssize_t got)
{
    if (got < 0 && errno == EAGAIN)
        return WAIT_SOURCE;
    flow->source_failed = got < 0;
    return end_as(flow, got == 0 ? FLOW_ENDED : FLOW_BROKEN);
}

/* Every byte that leaves is measured here first, and counted in `after_write`. */
static size_t allowance(struct flow *flow, size_t wanted)
{
    const size_t within_budget = meters_allow_upload(flow->meters, wanted, &flow->spent);
    if (within_budget == 0) {
        flow->state = FLOW_OVER_BUDGET;
        return 0;
    }
    return bandwidth_allow(&flow->turn, within_budget);
}

static enum wait after_write(struct flow *flow, ssize_t sent, size_t pending)
{
    if (sent < 0)
        return errno == EAGAIN ? WAIT_DESTINATION : end_as(flow, FLOW_BROKEN);
    flow->moved += (size_t)sent;
    meters_count_upload(flow->meters, (size_t)sent);
    bandwidth_count((size_t)sent);
    return (size_t)sent < pending ? WAIT_DESTINATION : WAIT_SOURCE;
}

static bool is_inspected(const struct flow *flow)
{
    return flow->inspector != NULL && !flow->inspector->finished;
}

bool flow_is_undecided(const struct flow *flow)
{
    return flow->held.size > flow->cleared;
}

size_t flow_backlog(const struct flow *flow)
{
    return flow->held.size + (flow->pipe != NULL ? flow->pipe->size : 0);
}

static void examine_held(struct flow *flow)
{
    if (is_inspected(flow) && flow_is_undecided(flow) && flow->inspector->refusal == CAUSE_NONE)
        flow->cleared += flow->inspector->examine(flow->inspector, flow->held.bytes + flow->cleared,
                                                  flow->held.size - flow->cleared);
    if (!is_inspected(flow))
        flow->cleared = flow->held.size;
    if (flow->forwarder != NULL)
        forwarder_rewrite(flow->forwarder, flow->inspector, &flow->held, &flow->cleared);
}

static enum wait send_held(struct flow *flow)
{
    examine_held(flow);
    if (flow->inspector->refusal != CAUSE_NONE)
        return WAIT_WAKE;
    if (flow->cleared == 0)
        return flow->inspector->awaits_server ? WAIT_WAKE : WAIT_SOURCE;
    const size_t allowed = flow->to < 0 ? 0 : allowance(flow, flow->cleared);
    if (allowed == 0)
        return WAIT_WAKE;
    const ssize_t sent = send(flow->to, flow->held.bytes, allowed, 0);
    const enum wait wait = after_write(flow, sent, flow->cleared);
    if (sent > 0) {
        buffer_drop(&flow->held, (size_t)sent);
        flow->cleared -= (size_t)sent;
        if (flow->forwarder != NULL)
            flow->forwarder->done = flow->cleared;
    }
    return wait;
}

static enum wait hold(struct flow *flow)
{
    const ssize_t got = recv(flow->from, scratch, HOLD_SIZE, 0);
    if (got <= 0) {
        if (got == 0 && flow_is_undecided(flow)) {
            flow->inspector->refusal = CAUSE_MALFORMED;
            flow->inspector->detail = "the client left in the middle of a message";
        }
        return after_empty_read(flow, got);
    }
    if (!buffer_append(&flow->held, scratch, (size_t)got))
        flow->inspector->refusal = CAUSE_EXHAUSTED;
    return send_held(flow);
}

static bool has_listener(const struct flow *flow)
{
    return flow->listener != NULL && flow->listener->awaits_server;
}

/* Takes from the source only what the destination took, so that nothing needs to be kept. */
static enum wait copy(struct flow *flow)
{
    const ssize_t got = recv(flow->from, scratch, sizeof(scratch), MSG_PEEK);
    if (got <= 0)
        return after_empty_read(flow, got);
    const size_t allowed = allowance(flow, (size_t)got);
    if (allowed == 0)
        return WAIT_WAKE;
    const ssize_t sent = send(flow->to, scratch, allowed, 0);
    const enum wait wait = after_write(flow, sent, (size_t)got);
    if (sent <= 0)
        return wait;
    if (has_listener(flow))
        flow->listener->read_server(flow->listener, scratch, (size_t)sent);
    const bool taken = recv(flow->from, scratch, (size_t)sent, MSG_TRUNC) == sent;
    return taken ? wait : end_as(flow, FLOW_BROKEN);
}

static void return_pipe(struct flow *flow)
{
    pipe_return(flow->pipe);
    flow->pipe = NULL;
}

static enum wait send_piped(struct flow *flow)
{
    struct pipe *pipe = flow->pipe;
    const size_t allowed = allowance(flow, pipe->size);
    if (allowed == 0)
        return WAIT_WAKE;
    const ssize_t sent = splice(pipe->out, NULL, flow->to, NULL, allowed, SPLICE_F_NONBLOCK);
    const enum wait wait = after_write(flow, sent, pipe->size);
    pipe->size -= sent > 0 ? (size_t)sent : 0;
    if (pipe->size == 0)
        return_pipe(flow);
    return wait;
}

static enum wait fill_pipe(struct flow *flow)
{
    const ssize_t got =
        splice(flow->from, NULL, flow->pipe->in, NULL, PIPE_SIZE, SPLICE_F_NONBLOCK);
    if (got > 0) {
        flow->pipe->size = (size_t)got;
        return send_piped(flow);
    }
    const bool failed = got < 0 && errno != EAGAIN;
    return_pipe(flow);
    /* At an urgent byte `splice` stalls, or claims the end. `recv` steps over it. */
    return failed ? after_empty_read(flow, got) : copy(flow);
}

static enum wait step(struct flow *flow)
{
    if (flow->preview != NULL && !flow->preview(flow))
        return WAIT_SOURCE;
    flow->preview = NULL;
    if (flow->held.size > 0) {
        const enum wait wait = send_held(flow);
        if (wait != WAIT_SOURCE || (flow->held.size > 0 && flow->inspector->awaits_server))
            return wait;
    }
    if (is_inspected(flow))
        return hold(flow);
    if (flow->to < 0)
        return WAIT_WAKE;
    if (flow->pipe != NULL)
        return send_piped(flow);
    flow->pipe = has_listener(flow) ? NULL : pipe_borrow();
    return flow->pipe != NULL ? fill_pipe(flow) : copy(flow);
}

static void watch(ev_io *watcher, int socket, int events, bool wanted)
{
    if (!wanted) {
        ev_io_stop(EV_DEFAULT, watcher);
    } else if (!ev_is_active(watcher)) {
        if (watcher->fd != socket)
            ev_io_set(watcher, socket, events);
        ev_io_start(EV_DEFAULT, watcher);
    }
}

/* One step a turn of the loop, so that a fast connection starves no other. */
static void run(struct flow *flow)
{
    const enum wait wait = flow->state == FLOW_OPEN ? step(flow) : WAIT_WAKE;
    watch(&flow->readable, flow->from, EV_READ, wait == WAIT_SOURCE);
    watch(&flow->writable, flow->to, EV_WRITE, wait == WAIT_DESTINATION);
    flow->has_run(flow);
}

static void on_ready(struct ev_loop *loop UNUSED, ev_io *watcher, int events UNUSED)
{
    run(watcher->data);
}

static void on_turn(struct bandwidth_turn *turn)
{
    run(OWNER_OF(turn, struct flow, turn));
}

void flow_init(struct flow *flow)
{
    ev_io_init(&flow->readable, on_ready, -1, EV_READ);
    ev_io_init(&flow->writable, on_ready, -1, EV_WRITE);
    flow->readable.data = flow->writable.data = flow;
    flow->turn.come = on_turn;
}

void flow_wake(struct flow *flow)
{
    ev_feed_event(EV_DEFAULT, &flow->readable, EV_CUSTOM);
}

void flow_stop(struct flow *flow)
{
    ev_io_stop(EV_DEFAULT, &flow->readable);
    ev_io_stop(EV_DEFAULT, &flow->writable);
    bandwidth_cancel(&flow->turn);
    buffer_free(&flow->held);
    flow->cleared = 0;
    if (flow->pipe != NULL)
        return_pipe(flow);
}
