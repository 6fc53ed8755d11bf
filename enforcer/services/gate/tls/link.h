/*
 * A link is one TLS connection on a non-blocking socket. No call waits; each notes what it would
 * wait for. It runs in the gate, which has no privilege.
 */
#pragma once

#include <ev.h>

#include "enforcer/services/gate/tls/library.h"
#include "enforcer/services/gate/wire/buffer.h"

enum {
    LINK_RECORD_SIZE = 16 << 10
};

enum link_state {
    LINK_ABSENT,
    LINK_HANDSHAKE,
    LINK_OPEN,
    LINK_CLOSED,  /* the peer said that it has no more to send */
    LINK_DROPPED, /* its bytes ended without the closing alert */
    LINK_FAILED,
};

struct tls_link {
    SSL *ssl;
    enum link_state state;
    bool shut;          /* nothing more can be sent */
    size_t committed;   /* the size of a write that must be tried again as it was */
    const char *fault;  /* why it failed: a static phrase */
    int reason;         /* the same as one of OpenSSL's SSL_R_ numbers, or 0 */
    bool is_full;       /* the gate had no room to start it, or dropped the last record */
    bool peer_objected; /* it failed on an alert from the peer */
    bool peer_left;     /* or on the end of its bytes */
    bool drained;       /* a read would find nothing */
    int awaited;        /* EV_READ and EV_WRITE, as the calls since `link_watch` need them */
    ev_io readable;
    ev_io writable;
    void (*wake)(void *owner);
    void *owner;
};

/* Takes over `ssl`, but not the socket. With a NULL `ssl` the link has failed. */
void link_start(struct tls_link *link, SSL *ssl, int socket, void (*wake)(void *owner),
                void *owner);
/* Also for a link that is only zeroed. */
void link_stop(struct tls_link *link);

/* Goes on with the handshake, after which the state is LINK_OPEN or LINK_FAILED. */
void link_handshake(struct tls_link *link);

/* Appends at most one record. Returns whether anything came, an end or a failure included. */
bool link_read(struct tls_link *link, struct buffer *into);
/* Sends the first `committed` bytes, and drops them. Returns false while that has to wait. */
bool link_write(struct tls_link *link, struct buffer *from);
/* Ends the sending side, if `with_alert` as TLS does. Returns false while that has to wait. */
bool link_shut(struct tls_link *link, bool with_alert);

/* Has `wake` called once one of the calls since the last `link_watch` can get further. */
void link_watch(struct tls_link *link);
