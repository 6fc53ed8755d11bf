/* This file wraps `sendmsg` and `recvmsg` for packets that carry descriptors. */
#include "sdk/c/join/fd_packet.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(FD_PACKET_DESCRIPTORS * sizeof(int))];
};

ssize_t fd_packet_try_send(int channel, const struct fd_packet *packet, int flags)
{
    struct iovec part = {packet->bytes, packet->size};
    struct msghdr header = {.msg_iov = &part, .msg_iovlen = 1};
    union control control = {.space = {0}};
    const size_t size = packet->count * sizeof(int);
    if (size > 0) {
        control.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), packet->descriptors, size);
        header.msg_control = &control;
        header.msg_controllen = CMSG_SPACE(size);
    }
    ssize_t sent = 0;
    do
        sent = sendmsg(channel, &header, flags | MSG_NOSIGNAL);
    while (sent < 0 && errno == EINTR);
    return sent;
}

ssize_t fd_packet_try_receive(int channel, struct fd_packet *packet, size_t most, int flags)
{
    struct iovec part = {packet->bytes, packet->size};
    union control control = {.space = {0}};
    struct msghdr header = {.msg_iov = &part,
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = CMSG_LEN(FD_PACKET_DESCRIPTORS * sizeof(int))};
    /* A peer that went with packets unread is reported first; what it sent is still queued. */
    ssize_t size = 0;
    do
        size = recvmsg(channel, &header, flags | MSG_CMSG_CLOEXEC);
    while (size < 0 && (errno == EINTR || errno == ECONNRESET));
    packet->count = 0;
    if (size < 0 || control.header.cmsg_len <= CMSG_LEN(0))
        return size;
    packet->count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
    memcpy(packet->descriptors, CMSG_DATA(&control.header), packet->count * sizeof(int));
    while (packet->count > most)
        close(packet->descriptors[--packet->count]);
    return size;
}
