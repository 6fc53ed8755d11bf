#include "enforcer/lib/base/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"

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
        header.msg_controllen = sizeof(control);
        *descriptor = -1;
    }
    /* A peer that died with messages unread is reported first; what it sent is still queued. */
    ssize_t got = recvmsg(channel, &header, MSG_CMSG_CLOEXEC);
    if (got < 0 && errno == ECONNRESET)
        got = recvmsg(channel, &header, MSG_CMSG_CLOEXEC);
    if (must(got, "receive a message") == 0)
        return false;
    if (header.msg_flags & MSG_CTRUNC) /* the kernel drops a descriptor that finds no room */
        fail("cannot receive a descriptor: %s", strerror(EMFILE));
    if (got != sizeof(*message) || (header.msg_flags & MSG_TRUNC))
        fail("a message between the enforcer's processes was cut");
    if (descriptor != NULL && header.msg_controllen != 0)
        memcpy(descriptor, CMSG_DATA(&control.header), sizeof(*descriptor));
    return true;
}

void channel_await(int channel, enum message_kind kind)
{
    struct message message;
    if (!channel_receive(channel, &message, NULL))
        _exit(STATUS_FAILURE);
    if (message.kind != kind)
        fail("a message between the enforcer's processes came out of turn");
}
