/*
 * A flow is one direction of a connection. Bytes are held while an inspector must read them,
 * spliced when a pipe is free, and otherwise left in the socket until the other side can take them.
 * It runs in the gate, which has no privilege.
 */
#pragma once

#include <ev.h>

#include "enforcer/services/gate/decide/meter.h"
#include "enforcer/services/gate/inspect/forward.h"
#include "enforcer/services/gate/relay/bandwidth.h"
#include "enforcer/services/gate/wire/buffer.h"

enum flow_state {
    FLOW_OPEN,
    FLOW_ENDED,       /* the source ended cleanly, and all its bytes went on */
    FLOW_BROKEN,      /* one of the sockets failed */
    FLOW_OVER_BUDGET, /* see `spent` */
};

/* The owner zeroes it and sets the first group. The flow owns none of those. */
struct flow {
    int from;
    int to;                      /* -1 until there is a server */
    struct inspector *inspector; /* clears these bytes; or NULL */
    struct inspector *listener;  /* may want to read them; or NULL */
    struct forwarder *forwarder; /* rewrites the cleared bytes; or NULL */
    /* Unless NULL, called in place of a step until it returns true. It must only peek. */
    bool (*preview)(struct flow *flow);
    const struct meters *meters; /* charged for them as upload */
    /* Called last whenever the flow has run, so it may destroy the flow. */
    void (*has_run)(struct flow *flow);

    enum flow_state state;
    bool source_failed; /* if broken: so the opposite flow has nowhere to go */
    struct meter *spent;
    uint64_t moved;
    struct buffer held;
    size_t cleared; /* of `held` */
    struct pipe *pipe;
    ev_io readable;
    ev_io writable;
    struct bandwidth_turn turn;
};

void flow_init(struct flow *flow);
/* Has the flow run soon, from the loop. Call it to start, and when `to` or an inspector changes. */
void flow_wake(struct flow *flow);
/* Stops for good, and drops what is held. */
void flow_stop(struct flow *flow);

/* How many bytes were read and not yet sent on. */
size_t flow_backlog(const struct flow *flow);

/* Whether bytes were read that are neither cleared nor refused. */
bool flow_is_undecided(const struct flow *flow);
