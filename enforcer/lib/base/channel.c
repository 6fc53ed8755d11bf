/* Sends and receives messages on the sockets between the core and its services. */
#include "enforcer/lib/base/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"

enum {
    BLOCK_PACKET_SIZE = 32 << 10,
    BLOCK_MAX_SIZE = 256 << 20
};

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

void channel_open(int ends[2])
{
    must(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), "make a channel");
}

bool channel_send_bytes(int channel, const void *bytes, size_t size, int descriptor)
{
    struct iovec part = {(void *)bytes, size};
    struct msghdr header = {.msg_iov = &part, .msg_iovlen = 1};
    union control control = {.space = {0}};
    if (descriptor >= 0) {
        control.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), &descriptor, sizeof(descriptor));
        header.msg_control = &control;
        header.msg_controllen = sizeof(control);
    }
    const ssize_t sent = sendmsg(channel, &header, MSG_NOSIGNAL);
    if (sent < 0 && (errno == EPIPE || errno == ECONNRESET))
        return false;
    return must(sent, "send a message") > 0;
}

bool channel_send(int channel, enum message_kind kind, int32_t value, int descriptor)
{
    const struct message message = {kind, value};
    return channel_send_bytes(channel, &message, sizeof(message), descriptor);
}

bool channel_receive(int channel, struct message *message, int *descriptor)
{
    struct iovec part = {message, sizeof(*message)};
    union control control = {.space = {0}};
    struct msghdr header = {.msg_iov = &part, .msg_iovlen = 1};
    if (descriptor != NULL) {
        header.msg_control = &control;
        header.msg_controllen = CMSG_LEN(sizeof(int)); /* the padding would hold a second one */
        *descriptor = -1;
    }
    /* A peer that died with messages unread is reported first; what it sent is still queued. */
    ssize_t got = recvmsg(channel, &header, MSG_CMSG_CLOEXEC);
    if (got < 0 && errno == ECONNRESET)
        got = recvmsg(channel, &header, MSG_CMSG_CLOEXEC);
    if (must(got, "receive a message") == 0)
        return false;
    errno = EMFILE; /* the kernel drops a descriptor that finds no room */
    must(header.msg_flags & MSG_CTRUNC ? -1 : 0, "receive a descriptor");
    if (got != sizeof(*message) || (header.msg_flags & MSG_TRUNC))
        fail("a message between the enforcer's processes was cut");
    if (descriptor != NULL && header.msg_controllen != 0)
        memcpy(descriptor, CMSG_DATA(&control.header), sizeof(*descriptor));
    return true;
}

int32_t channel_await(int channel, enum message_kind kind)
{
    struct message message;
    if (!channel_receive(channel, &message, NULL))
        _exit(STATUS_FAILURE);
    if (message.kind != kind)
        fail("a message between the enforcer's processes came out of turn");
    return message.value;
}

void channel_send_block(int channel, const void *bytes, size_t size)
{
    bool heard = channel_send(channel, MESSAGE_BLOCK, (int32_t)MIN(size, INT32_MAX), -1);
    for (size_t sent = 0; heard && sent < size; sent += BLOCK_PACKET_SIZE)
        heard = channel_send_bytes(channel, (const char *)bytes + sent,
                                   MIN(size - sent, BLOCK_PACKET_SIZE), -1);
}

char *channel_await_block(int channel, size_t *size)
{
    *size = (uint32_t)channel_await(channel, MESSAGE_BLOCK);
    if (*size > BLOCK_MAX_SIZE)
        fail("a message between the enforcer's processes is too long");
    char *bytes = allocate(*size + 1);
    for (size_t got = 0, part = 0; got < *size; got += part) {
        part = (size_t)must(recv(channel, bytes + got, *size - got, 0), "receive a message");
        if (part == 0)
            _exit(STATUS_FAILURE);
    }
    return bytes;
}
