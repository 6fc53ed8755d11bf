/*
 * This file watches connections, their first bytes, and DNS replies. A socket is known by its
 * inode.
 */
#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <string.h>
#include <sys/param.h>
#include <sys/un.h>
#include <sys/xattr.h>

#include "compiler/base/text.h"
#include "compiler/tools/learn/watch/uses.h"
#include "compiler/tools/learn/watch/wire_names.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/lib/host/caller.h"
#include "enforcer/lib/match/address.h"
#include "enforcer/lib/match/host.h"

enum {
    MOST_BYTES = 17 << 10, /* a whole TLS record */
    MOST_PIECES = 64,
    SENDTO_ADDRESS = 4
};

/* How a call passes its bytes: the `detail` of the calls that send and receive. */
enum carrier {
    IN_BUFFER,
    IN_VECTOR,
    IN_MESSAGE
};

struct followed {
    ino_t inode;
    bool is_tcp;
    bool awaits_port; /* it was bound to port 0 */
    struct endpoint peer;
    struct connection *connection; /* until its opening has been read */
    struct buffer opening;
};

static int compare_inodes(const void *left, const void *right)
{
    const ino_t a = ((const struct followed *)left)->inode;
    const ino_t b = ((const struct followed *)right)->inode;
    return (a > b) - (a < b);
}

/* The socket in the call's first argument. With `start`, it is followed from now on. */
static struct followed *find_socket(struct watcher *watcher, const struct call *call, bool start)
{
    FREEING char *const handle =
        format_text("/proc/%d/fd/%d", call->thread, (int)call->data.args[0]);
    struct stat status;
    if (stat(handle, &status) < 0 || !S_ISSOCK(status.st_mode))
        return NULL;
    struct followed key = {.inode = status.st_ino, .opening.arena = watcher->record.arena};
    struct followed *const *found = tfind(&key, &watcher->sockets, compare_inodes);
    if (found != NULL || !start)
        return found == NULL ? NULL : *found;

    char protocol[32] = "";
    (void)getxattr(handle, "system.sockprotoname", protocol, sizeof(protocol) - 1);
    key.is_tcp = strstr(protocol, "TCP") != NULL;
    struct followed *socket = memcpy(allocate(sizeof(key)), &key, sizeof(key));
    return tsearch(socket, &watcher->sockets, compare_inodes) == NULL ? NULL : socket;
}

/*
 * Returns whether it is an IP address. The path of a Unix socket goes to `path`, if that is given.
 */
static bool read_address(const struct call *call, uint64_t address, uint64_t length,
                         struct endpoint *endpoint, char **path)
{
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        char terminated[sizeof(struct sockaddr_un) + 1];
    } socket = {.terminated = ""};
    const size_t size = MIN((uint32_t)length, sizeof(socket.local));
    if (address == 0 || !caller_read(call->thread, address, &socket, size))
        return false;
    if (path != NULL && socket.any.sa_family == AF_UNIX && socket.local.sun_path[0] != '\0')
        *path = uses_locate(call->thread, AT_FDCWD, socket.local.sun_path);
    return address_from_socket(&socket.any, size, &endpoint->address, &endpoint->port);
}

static struct connection *add_connection(struct record *record, struct endpoint peer)
{
    struct connection *connection = arena_alloc(record->arena, 1, sizeof(*connection));
    *connection = (struct connection){.peer = peer, .answers_before = record->answers.count};
    *APPEND(record->arena, record->connections) = connection;
    return connection;
}

static bool enter_connect(struct watcher *watcher, struct call *call)
{
    struct endpoint peer;
    if (!read_address(call, call->data.args[1], call->data.args[2], &peer, &call->paths[0]))
        return call->paths[0] != NULL;
    struct followed *socket = call->socket = find_socket(watcher, call, true);
    if (socket == NULL)
        return false;
    socket->peer = peer;
    if (socket->is_tcp && peer.port != RESOLVER_PORT)
        socket->connection = add_connection(&watcher->record, peer);
    return socket->connection != NULL;
}

static void leave_connect(struct watcher *watcher, const struct call *call)
{
    const int64_t error = -call->result;
    if (call->socket != NULL && call->socket->connection != NULL)
        call->socket->connection->failed = error == ECONNREFUSED || error == ENETUNREACH ||
                                           error == EHOSTUNREACH || error == EADDRNOTAVAIL ||
                                           error == ETIMEDOUT;
    else if (call->paths[0] != NULL && error == 0)
        uses_add(watcher, USE_SOCKET, call->paths[0]);
}

/* This is how a program hears that a connection in progress has failed. */
static bool enter_option(struct watcher *watcher, struct call *call)
{
    if (call->data.args[1] == SOL_SOCKET && call->data.args[2] == SO_ERROR)
        call->socket = find_socket(watcher, call, false);
    return call->socket != NULL;
}

static void leave_option(struct watcher *watcher, const struct call *call)
{
    (void)watcher;
    int error = 0;
    if (call->result == 0 && call->socket->connection != NULL &&
        caller_read(call->thread, call->data.args[3], &error, sizeof(error)))
        call->socket->connection->failed |= error != 0;
}

static bool enter_always(struct watcher *watcher, struct call *call)
{
    (void)watcher;
    (void)call;
    return true;
}

static void leave_bind(struct watcher *watcher, const struct call *call)
{
    struct endpoint own;
    FREEING char *path = NULL;
    struct followed *socket = NULL;
    if (call->result == 0 &&
        read_address(call, call->data.args[1], call->data.args[2], &own, &path))
        socket = find_socket(watcher, call, true);
    if (path != NULL)
        uses_add_entry(watcher, ENTRY_MADE, path);
    if (socket == NULL || !socket->is_tcp)
        return;
    socket->awaits_port = own.port == 0;
    if (own.port != 0)
        *APPEND(watcher->record.arena, watcher->record.served) =
            (struct served_port){own.port, true};
}

static void leave_own_name(struct watcher *watcher, const struct call *call)
{
    struct followed *socket = find_socket(watcher, call, false);
    struct endpoint own;
    socklen_t size = 0;
    if (call->result != 0 || socket == NULL || !socket->awaits_port ||
        !caller_read(call->thread, call->data.args[2], &size, sizeof(size)) ||
        !read_address(call, call->data.args[1], size, &own, NULL))
        return;
    socket->awaits_port = false;
    *APPEND(watcher->record.arena, watcher->record.served) = (struct served_port){own.port, false};
}

/* Copies the first of the bytes that the call has moved, and returns how many. */
static size_t read_bytes(const struct call *call, uint8_t bytes[MOST_BYTES])
{
    const size_t moved = (size_t)MIN(MAX(call->result, 0), MOST_BYTES);
    if (call->watched->detail == IN_BUFFER)
        return caller_read(call->thread, call->data.args[1], bytes, moved) ? moved : 0;

    struct msghdr message = {.msg_iov = (void *)(uintptr_t)call->data.args[1],
                             .msg_iovlen = call->data.args[2]};
    if (call->watched->detail == IN_MESSAGE &&
        !caller_read(call->thread, call->data.args[1], &message, sizeof(message)))
        return 0;
    size_t size = 0;
    for (size_t i = 0; i < MIN((size_t)message.msg_iovlen, MOST_PIECES) && size < moved; i++) {
        struct iovec piece;
        if (!caller_read(call->thread, (uintptr_t)(message.msg_iov + i), &piece, sizeof(piece)))
            break;
        const size_t taken = MIN(piece.iov_len, moved - size);
        if (!caller_read(call->thread, (uintptr_t)piece.iov_base, bytes + size, taken))
            break;
        size += taken;
    }
    return size;
}

static bool enter_send(struct watcher *watcher, struct call *call)
{
    if (call->socket == NULL && watcher->sockets != NULL)
        call->socket = find_socket(watcher, call, false);
    struct followed *socket = call->socket;
    if (socket == NULL)
        return false;
    if (!socket->is_tcp && socket->peer.port != 0 && socket->peer.port != RESOLVER_PORT) {
        add_connection(&watcher->record, socket->peer)->protocol = PROTOCOL_UDP;
        socket->peer.port = 0;
    }
    return socket->connection != NULL;
}

static bool enter_send_to(struct watcher *watcher, struct call *call)
{
    const __u64 *address = &call->data.args[SENDTO_ADDRESS];
    struct endpoint peer;
    if (read_address(call, address[0], address[1], &peer, NULL))
        call->socket = find_socket(watcher, call, true);
    if (call->socket != NULL)
        call->socket->peer = peer;
    return enter_send(watcher, call);
}

static void leave_send(struct watcher *watcher, const struct call *call)
{
    struct followed *socket = call->socket;
    uint8_t bytes[MOST_BYTES];
    const size_t size = read_bytes(call, bytes);
    if (size == 0 || socket->connection == NULL)
        return;
    buffer_add_bytes(&socket->opening, (const char *)bytes, size);
    const size_t count = socket->opening.bytes.count;
    if (wire_read_opening(watcher->record.arena, socket->connection,
                          (const uint8_t *)socket->opening.bytes.items, count) ||
        count >= MOST_BYTES)
        socket->connection = NULL;
}

static bool enter_receive(struct watcher *watcher, struct call *call)
{
    call->socket = watcher->sockets == NULL ? NULL : find_socket(watcher, call, false);
    return call->socket != NULL && call->socket->peer.port == RESOLVER_PORT;
}

/* Over TCP a reply follows its length, which may or may not have been read apart. */
static void leave_receive(struct watcher *watcher, const struct call *call)
{
    uint8_t bytes[MOST_BYTES];
    const size_t size = read_bytes(call, bytes);
    const bool framed =
        call->socket->is_tcp && size > 2 && (size_t)(bytes[0] << 8 | bytes[1]) == size - 2;
    const size_t start = framed ? 2 : 0;
    wire_read_answers(&watcher->record, bytes + start, size - start);
}

const struct watched watched_socket_calls[] = {
    {"connect", enter_connect, leave_connect, .detail = 0},
    {"getsockopt", enter_option, leave_option, .detail = 0},
    {"bind", enter_always, leave_bind, .detail = 0},
    {"getsockname", enter_always, leave_own_name, .detail = 0},
    {"write", enter_send, leave_send, .detail = IN_BUFFER},
    {"writev", enter_send, leave_send, .detail = IN_VECTOR},
    {"sendto", enter_send_to, leave_send, .detail = IN_BUFFER},
    {"sendmsg", enter_send, leave_send, .detail = IN_MESSAGE},
    {"read", enter_receive, leave_receive, .detail = IN_BUFFER},
    {"recvfrom", enter_receive, leave_receive, .detail = IN_BUFFER},
    {"recvmsg", enter_receive, leave_receive, .detail = IN_MESSAGE},
    {0},
};
