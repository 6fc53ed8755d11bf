/* This file serves DNS over UDP. It runs in the gate, which has no privilege. */
#include "enforcer/services/gate/resolver/resolver.h"

#include <ev.h>

enum {
    QUERIES_PER_TURN = 32
};

static void on_readable(struct ev_loop *loop UNUSED, ev_io *watcher, int events UNUSED)
{
    for (int i = 0; i < QUERIES_PER_TURN; i++) {
        uint8_t query[DNS_QUERY_MAX];
        struct sockaddr_storage storage;
        struct sockaddr *client = (struct sockaddr *)&storage;
        socklen_t length = sizeof(storage);
        const ssize_t got =
            recvfrom(watcher->fd, query, sizeof(query), MSG_DONTWAIT, client, &length);
        if (got < 0)
            return;
        uint8_t reply[DNS_REPLY_MAX];
        const size_t size = resolver_answer(watcher->data, query, (size_t)got, reply);
        if (size != 0)
            (void)sendto(watcher->fd, reply, size, MSG_DONTWAIT, client, length);
    }
}

void resolver_serve_datagrams(struct gate *gate, int socket)
{
    ev_io *readable = allocate(sizeof(*readable));
    ev_io_init(readable, on_readable, socket, EV_READ);
    readable->data = gate;
    ev_io_start(EV_DEFAULT, readable);
}
