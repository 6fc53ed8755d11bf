/*
 * This header declares what the three stages of a connection share: admit.c, relay.c and ending.c,
 * in that order. It runs in the gate, which has no privilege.
 */
#pragma once

#include "enforcer/services/gate/ask.h"
#include "enforcer/services/gate/dial/dial.h"
#include "enforcer/services/gate/relay/flow.h"

/* How often a half-closed connection is checked for a peer that has gone. */
#define PROBE_SECONDS 5.0

enum stage {
    STAGE_GREETING, /* the inspector has cleared nothing yet */
    STAGE_DIALLING,
    STAGE_RELAYING,
    STAGE_SETTLING, /* nothing more is read; bytes already sent get time to arrive */
};

struct connection {
    LIST_ENTRY(connection) link;
    struct gate *gate;
    struct site site;
    bool inbound;
    enum stage stage;

    struct host_verdict verdict;
    struct waiter waiter;        /* while it waits, nothing is read and nothing is looked up */
    struct address reached;      /* for reports: the real address, once there is one */
    struct inspector *inspector; /* NULL under `tcp` */
    bool intercepted;            /* intercept.c moves its bytes, and the flows only count them */
    struct meters meters;
    bool counted; /* against `rate` and `total` */
    struct dial *dial;

    struct flow request; /* from the client to the server */
    struct flow reply;
    bool request_shut;
    bool reply_shut;
    bool broken;    /* it must end with a reset */
    bool is_probed; /* the client's socket sends keep-alive probes */
    ev_timer timer;
    int64_t progress_at; /* when it last delivered bytes, as far as the gate has looked */
    uint64_t delivered;
};

/* admit.c. Counts the connection against its budgets, and dials. */
void connection_dial(struct connection *connection);

/* relay.c. Sets the flows and the timer up; and starts them once there is a server. */
void connection_prepare(struct connection *connection, int client);
void connection_relay(struct connection *connection, int server);
/* Before relaying: the server will be a proxy that takes requests. */
void connection_forward(struct connection *connection);

/*
 * Whether a peer that could still be sent bytes has gone. A close and a half-close look alike until
 * the peer's kernel forgets the socket and resets a probe; the first call starts those probes.
 */
bool connection_has_lost_peer(struct connection *connection, int socket);

/* intercept.c. Each may end the connection; the last does once the workload's bytes have gone on.
 */
void interception_begin(struct connection *connection);
void interception_dialled(struct connection *connection, const struct dial_result *result);
void interception_drain(struct connection *connection);
/* The workload's bytes that the interception holds. */
size_t interception_backlog(const struct connection *connection);

/* ending.c. Returns false if the gate is full; the connection must be ended either way. */
bool connection_register(struct connection *connection);
/* Reports a decision. Without a rule of its own, the ruling gets the one that granted the site. */
void connection_report(const struct connection *connection, struct ruling ruling);
/* Whether more bytes have reached either peer since the last call. */
bool connection_makes_progress(struct connection *connection);
/* Reports what the workload had still to deliver, if it is no longer there to see the failure. */
void connection_note_peer_left(const struct connection *connection);
/* Each of these frees the connection, `connection_settle` perhaps later. */
void connection_refuse(struct connection *connection, struct ruling ruling);
void connection_refuse_for(struct connection *connection, struct meter *spent);
void connection_settle(struct connection *connection);
void connection_end(struct connection *connection);
