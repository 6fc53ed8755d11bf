/*
 * This file accepts clients on the gate's listening sockets, and closes those sockets at the end.
 * It runs in the gate, which has no privilege.
 */
#include "enforcer/services/gate/listener.h"

#include <errno.h>
#include <ev.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"

#define REST_SECONDS 0.1

struct listener {
    SLIST_ENTRY(listener) link;
    struct gate *gate;
    void (*accepted)(struct gate *gate, int client);
    ev_io readable;
    ev_timer rest;
};

static SLIST_HEAD(, listener) listeners;

/* Returns false with errno set. */
static bool accept_one(const struct listener *listener)
{
    const int client = accept4(listener->readable.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (client >= 0)
        listener->accepted(listener->gate, client);
    return client >= 0;
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events UNUSED)
{
    struct listener *listener = OWNER_OF(watcher, struct listener, readable);
    if (accept_one(listener) || errno == EAGAIN || errno == ECONNABORTED)
        return;
    /* Short of descriptors or memory, the socket would stay readable and the loop would spin. */
    ev_io_stop(loop, watcher);
    ev_timer_set(&listener->rest, REST_SECONDS, 0);
    ev_timer_start(loop, &listener->rest);
}

static void on_rested(struct ev_loop *loop, ev_timer *watcher, int events UNUSED)
{
    ev_io_start(loop, &OWNER_OF(watcher, struct listener, rest)->readable);
}

void listener_start(struct gate *gate, int socket, void (*accepted)(struct gate *gate, int client))
{
    must(fcntl(socket, F_SETFL, O_NONBLOCK), "use a listening socket");
    /* Accepted sockets inherit this. The two ends have already chosen how to batch their bytes. */
    must(setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)),
         "use a listening socket");
    struct listener *listener = allocate(sizeof(*listener));
    *listener = (struct listener){.gate = gate, .accepted = accepted};
    ev_io_init(&listener->readable, on_readable, socket, EV_READ);
    ev_init(&listener->rest, on_rested);
    ev_io_start(EV_DEFAULT, &listener->readable);
    SLIST_INSERT_HEAD(&listeners, listener, link);
}

void listeners_close(void)
{
    for (struct listener *listener = SLIST_FIRST(&listeners); listener != NULL;
         listener = SLIST_NEXT(listener, link)) {
        for (int waiting = 0; waiting < SOMAXCONN && accept_one(listener); waiting++)
            continue;
        ev_io_stop(EV_DEFAULT, &listener->readable);
        ev_timer_stop(EV_DEFAULT, &listener->rest);
        close(listener->readable.fd);
    }
}

void socket_reset(int socket)
{
    const struct linger at_once = {.l_onoff = 1, .l_linger = 0};
    (void)setsockopt(socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
    close(socket);
}
