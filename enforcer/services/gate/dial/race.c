/*
 * This file starts connections to a site's addresses one after another, and keeps the first that
 * succeeds. It runs in the gate, which has no privilege.
 */
#include "enforcer/services/gate/dial/race.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "enforcer/services/gate/gate.h"

#define HEAD_START_SECONDS 0.25
#define LAST_WAIT_SECONDS 20.0
enum {
    KEEPALIVE_SECONDS = 60
};

struct attempt {
    ev_io writable;
    struct address address;
};

static void start_next(struct race *race);

void race_cancel(struct race *race)
{
    for (size_t i = 0; i < race->started; i++) {
        ev_io *writable = &race->attempts[i].writable;
        if (ev_is_active(writable)) {
            ev_io_stop(EV_DEFAULT, writable);
            close(writable->fd);
        }
    }
    ev_timer_stop(EV_DEFAULT, &race->timer);
    inside_cancel(&race->request);
    free(race->attempts);
    race->attempts = NULL;
    race->count = race->started = race->running = 0;
}

static void finish(struct race *race, int socket, enum cause cause)
{
    race_cancel(race);
    race->done(race, socket, cause);
}

static void note_error(struct race *race, int error)
{
    if (race->error != ECONNREFUSED)
        race->error = error;
}

static void on_writable(struct ev_loop *loop, ev_io *watcher, int events UNUSED)
{
    struct race *race = watcher->data;
    ev_io_stop(loop, watcher);
    race->running--;
    /* Reading SO_ERROR would swallow the reset of a server that accepts, speaks and hangs up. */
    struct tcp_info state = {0};
    socklen_t size = sizeof(state);
    (void)getsockopt(watcher->fd, IPPROTO_TCP, TCP_INFO, &state, &size);
    char first = 0;
    errno = ECONNRESET;
    if (state.tcpi_state != TCP_CLOSE || recv(watcher->fd, &first, 1, MSG_PEEK) == 1) {
        race->address = OWNER_OF(watcher, struct attempt, writable)->address;
        finish(race, watcher->fd, CAUSE_NONE);
        return;
    }
    note_error(race, errno);
    close(watcher->fd);
    start_next(race);
}

static int connect_to(int socket, const struct address *address, uint16_t port)
{
    struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&ipv4.sin_addr, &address->bytes[12], sizeof(ipv4.sin_addr));
    memcpy(&ipv6.sin6_addr, address->bytes, sizeof(ipv6.sin6_addr));
    return address_is_ipv4(address) ? connect(socket, (struct sockaddr *)&ipv4, sizeof(ipv4))
                                    : connect(socket, (struct sockaddr *)&ipv6, sizeof(ipv6));
}

/* An open connection may idle for ever, so probes must find a server that has vanished. */
static void set_options(int socket)
{
    (void)setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    (void)setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    (void)setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_SECONDS}, sizeof(int));
}

static void attempt_with(struct race *race, int socket)
{
    struct attempt *attempt = &race->attempts[race->started++];
    race->address = attempt->address;
    if (socket < 0 ||
        (connect_to(socket, &attempt->address, race->port) != 0 && errno != EINPROGRESS)) {
        note_error(race, errno);
        if (socket >= 0)
            close(socket);
        start_next(race);
        return;
    }
    set_options(socket);
    ev_io_init(&attempt->writable, on_writable, socket, EV_WRITE);
    attempt->writable.data = race;
    ev_io_start(EV_DEFAULT, &attempt->writable);
    race->running++;
    race->timer.repeat = race->started < race->count ? HEAD_START_SECONDS : LAST_WAIT_SECONDS;
    ev_timer_again(EV_DEFAULT, &race->timer);
}

static void on_inside_socket(struct socket_request *request, int socket)
{
    attempt_with(OWNER_OF(request, struct race, request), socket);
}

static void start_next(struct race *race)
{
    if (race->request.pending)
        return;
    if (race->started == race->count) {
        race->timer.repeat = LAST_WAIT_SECONDS;
        ev_timer_again(EV_DEFAULT, &race->timer);
        if (race->running == 0)
            finish(race, -1, CAUSE_UNREACHABLE);
        return;
    }
    const int family = address_is_ipv4(&race->attempts[race->started].address) ? AF_INET : AF_INET6;
    race->request = (struct socket_request){.family = (uint8_t)family, .done = on_inside_socket};
    if (!race->inside)
        attempt_with(race, socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    else if (!inside_request(&race->request))
        attempt_with(race, -1);
}

static void on_timer(struct ev_loop *loop UNUSED, ev_timer *watcher, int events UNUSED)
{
    struct race *race = OWNER_OF(watcher, struct race, timer);
    if (race->started < race->count)
        start_next(race);
    else
        finish(race, -1, CAUSE_TIMEOUT);
}

void race_begin(struct race *race, const struct addresses *addresses, uint16_t port)
{
    race->attempts = allocate((addresses->count + 1) * sizeof(*race->attempts));
    for (size_t i = 0; i < addresses->count; i++)
        race->attempts[i].address = addresses->items[i];
    race->count = addresses->count;
    race->port = port;
    ev_init(&race->timer, on_timer);
    start_next(race);
}
