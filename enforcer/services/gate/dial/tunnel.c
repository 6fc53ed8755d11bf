/*
 * This file sends CONNECT to a proxy and reads its reply. It runs in the gate, which has no
 * privilege.
 */
#include "enforcer/services/gate/dial/tunnel.h"

#include <errno.h>
#include <ev.h>
#include <stdlib.h>
#include <unistd.h>

#include "enforcer/services/gate/gate.h"

#define REPLY_SECONDS 30.0

struct tunnel {
    ev_io readable;
    ev_timer deadline;
    struct proxy_reply reply;
    tunnel_callback *done;
    void *owner;
};

static void release(struct tunnel *tunnel)
{
    ev_io_stop(EV_DEFAULT, &tunnel->readable);
    ev_timer_stop(EV_DEFAULT, &tunnel->deadline);
    free(tunnel);
}

void tunnel_cancel(struct tunnel *tunnel)
{
    const int socket = tunnel->readable.fd;
    release(tunnel);
    close(socket);
}

static void finish(struct tunnel *tunnel, enum tunnel_outcome outcome)
{
    tunnel_callback *done = tunnel->done;
    void *owner = tunnel->owner;
    const int socket = tunnel->readable.fd;
    const int status = tunnel->reply.status;
    const bool is_open = outcome == TUNNEL_ANSWERED && status / 100 == 2;
    release(tunnel);
    if (!is_open)
        close(socket);
    done(owner, is_open ? socket : -1, outcome, status);
}

/* Only the reply is taken from the socket: a server that speaks first may be right behind it. */
static void on_readable(struct ev_loop *loop UNUSED, ev_io *watcher, int events UNUSED)
{
    struct tunnel *tunnel = OWNER_OF(watcher, struct tunnel, readable);
    char bytes[4096];
    const ssize_t got = recv(watcher->fd, bytes, sizeof(bytes), MSG_PEEK);
    if (got < 0 && errno == EAGAIN)
        return;
    const size_t used = got > 0 ? proxy_reply_read(&tunnel->reply, bytes, (size_t)got) : 0;
    if (used == 0 || recv(watcher->fd, bytes, used, 0) != (ssize_t)used)
        finish(tunnel, TUNNEL_HUNG_UP);
    else if (tunnel->reply.ended)
        finish(tunnel, TUNNEL_ANSWERED);
}

static void on_deadline(struct ev_loop *loop UNUSED, ev_timer *watcher, int events UNUSED)
{
    finish(OWNER_OF(watcher, struct tunnel, deadline), TUNNEL_SILENT);
}

struct tunnel *tunnel_begin(int socket, const struct proxy *proxy, const struct site *site,
                            tunnel_callback *done, void *owner)
{
    char address[HOST_TEXT_MAX];
    const char *host =
        site_has_name(site) ? site->name : address_format(&site->address, address, sizeof(address));
    char request[PROXY_REQUEST_MAX];
    const size_t size = proxy_write_request(proxy, host, site->port, request);
    /* A new socket has room for the request. If not, this makes the reply end at once. */
    if (send(socket, request, size, 0) != (ssize_t)size)
        (void)shutdown(socket, SHUT_RDWR);

    struct tunnel *tunnel = allocate(sizeof(*tunnel));
    *tunnel = (struct tunnel){.done = done, .owner = owner};
    ev_io_init(&tunnel->readable, on_readable, socket, EV_READ);
    ev_timer_init(&tunnel->deadline, on_deadline, REPLY_SECONDS, 0);
    ev_io_start(EV_DEFAULT, &tunnel->readable);
    ev_timer_start(EV_DEFAULT, &tunnel->deadline);
    return tunnel;
}
