/*
 * This file accepts the clients of the run's socket, checks their user, and carries their requests
 * out. The monitor calls it, without privilege.
 */
#include "enforcer/services/monitor/run_clients.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/run_socket.h"
#include "enforcer/services/common/fd_packet.h"
#include "enforcer/services/common/poller.h"

enum {
    MOST_CLIENTS = 64,
    RESTING_MS = 500,
    MEASURING_MS = 500 /* how long a status waits for init */
};

struct run_clients run_clients_open(const struct run_status *status, struct questions *questions,
                                    int control, int listener)
{
    const struct run_clients clients = {.status = status,
                                        .questions = questions,
                                        .control = control,
                                        .listener = listener,
                                        .poller = poller_open()};
    if (listener >= 0 && !poller_add(clients.poller, listener))
        fail("cannot wait for `ambit ps`: %m");
    return clients;
}

/* A listener whose client cannot be taken would stay readable, so it then rests for a while. */
static void accept_client(struct run_clients *clients)
{
    struct ucred peer;
    const int connection = accept4(clients->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (connection < 0 && errno != EAGAIN && errno != ECONNABORTED) {
        poller_remove(clients->poller, clients->listener);
        clients->resting_until_ms = now_ms() + RESTING_MS;
    }
    if (connection < 0)
        return;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0 ||
        (peer.uid != 0 && peer.uid != clients->status->launch->caller.uid) ||
        clients->connected.count == MOST_CLIENTS || !poller_add(clients->poller, connection))
        close(connection);
    else
        *PUSH(clients->connected) = (struct run_client){connection, peer.uid, INT64_MAX};
}

static void respond(const struct run_client *client, bool done, int file)
{
    const struct fd_packet packet = {&(uint8_t){done}, 1, {file}, file >= 0};
    (void)fd_packet_send(client->connection, &packet, MSG_DONTWAIT);
}

static void carry_out(const struct run_clients *clients, struct run_client *client,
                      const struct run_request *request)
{
    static const enum reply replies[] = {[RUN_ANSWER_NO] = REPLY_NO,
                                         [RUN_ANSWER_ONCE] = REPLY_ONCE,
                                         [RUN_ANSWER_FOR_RUN] = REPLY_FOR_RUN};
    const bool init_measures = clients->status->launch->approximated != 0;
    FREEING char *const by = format_text("uid %u", client->user);
    if (request->kind == RUN_STATUS) {
        if (init_measures)
            channel_send(clients->control, MESSAGE_USAGE, 0, -1);
        client->status_due_ms = init_measures ? now_ms() + MEASURING_MS : 0;
    } else if (request->kind < COUNT_OF(replies)) {
        respond(client,
                questions_answer(clients->questions, request->question, replies[request->kind], by),
                -1);
    } else if (request->kind == RUN_TERMINATE || request->kind == RUN_KILL) {
        respond(client, true, -1);
        channel_send(clients->control, MESSAGE_SIGNAL,
                     request->kind == RUN_KILL ? SIGKILL : SIGTERM, -1);
    } else {
        respond(client, false, -1);
    }
}

void run_clients_serve(struct run_clients *clients)
{
    const int ready = poller_next(clients->poller);
    if (ready >= 0 && ready == clients->listener)
        accept_client(clients);
    for (size_t i = clients->connected.count; i-- > 0;) {
        struct run_client *client = &clients->connected.items[i];
        struct run_request request;
        if (client->connection != ready)
            continue;
        if (recv(ready, &request, sizeof(request), 0) == sizeof(request)) {
            carry_out(clients, client, &request);
        } else {
            poller_close(clients->poller, ready);
            *client = clients->connected.items[--clients->connected.count];
        }
    }
}

void run_clients_measured(struct run_clients *clients)
{
    FOR_EACH(client, clients->connected)
        if (client->status_due_ms != INT64_MAX)
            client->status_due_ms = 0;
}

int run_clients_catch_up(struct run_clients *clients, uint64_t output)
{
    int timeout = -1;
    if (clients->resting_until_ms != 0) {
        if (now_ms() >= clients->resting_until_ms && poller_add(clients->poller, clients->listener))
            clients->resting_until_ms = 0;
        timeout = RESTING_MS;
    }
    FOR_EACH(client, clients->connected) {
        if (client->status_due_ms == INT64_MAX)
            continue;
        const int64_t left = client->status_due_ms - now_ms();
        if (left > 0) {
            timeout = sooner_timeout(timeout, (int)left);
            continue;
        }
        /* A shortage of descriptors must not let `ambit ps` end the run. */
        CLOSING const int file =
            json_as_file(run_status_json(clients->status, clients->questions, output));
        respond(client, file >= 0, file);
        client->status_due_ms = INT64_MAX;
    }
    return timeout;
}
