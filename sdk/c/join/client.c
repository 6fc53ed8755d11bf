/*
 * This file connects to a held sandbox, and keeps the state of one joined command. Init and the
 * join child run inside the sandbox, so nothing that they send is taken on trust.
 */
#include "sdk/c/join/client.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "enforcer/lib/host/transient_error.h"

static void close_if_open(int descriptor)
{
    const int error = errno;
    if (descriptor >= 0)
        close(descriptor);
    errno = error;
}

/* A path that is too long for an address is reached through a descriptor. */
int join_dial(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const bool fits = strlen(path) < sizeof(address.sun_path);
    const int node = fits ? -1 : open(path, O_PATH | O_CLOEXEC);
    if (fits)
        memcpy(address.sun_path, path, strlen(path));
    else if (node >= 0)
        (void)snprintf(address.sun_path, sizeof(address.sun_path), "/proc/thread-self/fd/%d", node);
    else
        return -1;
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    while (connection >= 0 &&
           connect(connection, (const struct sockaddr *)&address, sizeof(address)) < 0)
        if (errno != EINTR) {
            close_if_open(connection);
            connection = -1;
        }
    close_if_open(node);
    return connection;
}

int64_t join_holder_user(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ? -1
                                                                             : (int64_t)peer.uid;
}

struct join_client join_client_open(int connection)
{
    return (struct join_client){.connection = connection, .slot = -1, .ends = {-1, -1, -1}};
}

static void end_with(struct join_client *client, int status)
{
    client->ended = true;
    client->ended_with = status;
}

/* A peer may vanish. But after a message that was lost here, each side would wait for ever. */
static void check(struct join_client *client, int result)
{
    if (result < 0 && is_transient_error(errno)) {
        client->error = errno;
        end_with(client, JOIN_STATUS_FAILURE);
    }
}

/* The kernel drops a descriptor that finds no room. */
static void take_descriptor(struct join_client *client, struct join_message *message, int *place)
{
    if (message->descriptor < 0) {
        client->error = EMFILE;
        end_with(client, JOIN_STATUS_FAILURE);
    }
    close_if_open(*place);
    *place = message->descriptor;
    message->descriptor = -1;
}

/* Returns the answer to JOIN_OUTPUT, or -1 after any other message. */
static int32_t hear_connection(struct join_client *client)
{
    struct join_buffer buffer;
    struct join_message message;
    check(client, join_message_read(client->connection, true, &buffer, &message));
    const enum join_message_kind kind = message.kind;
    const bool is_starting = client->slot < 0;
    if (kind == JOIN_LINE || kind == JOIN_REFUSAL || kind == JOIN_LIMIT) {
        client->tell(client, &message);
    } else if (kind == JOIN_STREAM && is_starting && message.value >= 0 && message.value < 3) {
        take_descriptor(client, &message, &client->ends[message.value]);
    } else if (kind == JOIN_STARTED && is_starting) {
        take_descriptor(client, &message, &client->slot);
        client->counted = message.value != 0;
    } else if (kind == JOIN_ENDED || kind == JOIN_GONE) {
        end_with(client, kind == JOIN_ENDED ? message.value : JOIN_STATUS_FAILURE);
        client->last_output = (uint32_t)message.extra;
        client->was_cut = kind == JOIN_GONE && client->error == 0;
    }
    client->stopped |= kind == JOIN_STOPPED;
    client->explained |= kind == JOIN_EXPLAIN;
    close_if_open(message.descriptor);
    return kind == JOIN_OUTPUT ? MAX(message.value, 0) : -1;
}

void join_client_hear_connection(struct join_client *client)
{
    (void)hear_connection(client);
}

void join_client_hear_init(struct join_client *client)
{
    struct join_buffer buffer;
    struct join_message message;
    check(client, join_message_read(client->slot, true, &buffer, &message));
    close_if_open(message.descriptor);
    client->stopped |= message.kind == JOIN_STOPPED;
    client->init_gone |= message.kind == JOIN_GONE;
    if (message.kind == JOIN_EXITED) {
        client->exited = true;
        client->status = message.value;
        client->refused = (message.extra & JOIN_WAS_REFUSED) != 0;
        client->no_events = (message.extra & JOIN_NO_EVENTS) != 0;
        client->timed_out = (message.extra & JOIN_TIMED_OUT) != 0;
    } else if (message.kind == JOIN_REFUSAL && client->answers_due > 0) {
        client->answers_due--;
        if (*message.line != '\0')
            client->tell(client, &message);
    }
}

int join_client_tell_init(const struct join_client *client, enum join_message_kind kind,
                          int32_t value, int32_t extra, int descriptor)
{
    const struct join_message message = {kind, value, extra, descriptor, NULL, NULL};
    return join_message_write(client->slot, &message);
}

static void tell_monitor(struct join_client *client, enum join_message_kind kind, int32_t value)
{
    const struct join_message message = {.kind = kind, .value = value, .descriptor = -1};
    if (!client->ended)
        check(client, join_message_write(client->connection, &message));
}

uint64_t join_client_ask_for_output(struct join_client *client, size_t size)
{
    tell_monitor(client, JOIN_OUTPUT, (int32_t)size);
    while (!client->ended) {
        const int32_t granted = hear_connection(client);
        if (granted >= 0)
            return (uint64_t)granted;
    }
    const uint64_t left = client->last_output;
    client->last_output -= MIN(size, left);
    return left;
}

void join_client_ask_why(struct join_client *client)
{
    tell_monitor(client, JOIN_EXPLAIN, client->status);
}
