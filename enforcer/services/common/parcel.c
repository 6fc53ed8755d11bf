#include "enforcer/services/common/parcel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/host/trouble.h"

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(PARCEL_DESCRIPTORS * sizeof(int))];
};

/* A peer may vanish or stall. But one whose packet was lost here would wait for it for ever. */
static ssize_t checked(ssize_t size, const char *action)
{
    return size < 0 && is_host_trouble(errno) ? must(size, action) : size;
}

ssize_t parcel_send(int channel, const struct parcel *parcel, int flags)
{
    struct iovec part = {parcel->bytes, parcel->size};
    struct msghdr header = {.msg_iov = &part, .msg_iovlen = 1};
    union control control = {.space = {0}};
    const size_t size = parcel->count * sizeof(int);
    if (size > 0) {
        control.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), parcel->descriptors, size);
        header.msg_control = &control;
        header.msg_controllen = CMSG_SPACE(size);
    }
    return checked(sendmsg(channel, &header, flags | MSG_NOSIGNAL), "send a message");
}

ssize_t parcel_receive(int channel, struct parcel *parcel, size_t most, int flags)
{
    struct iovec part = {parcel->bytes, parcel->size};
    union control control = {.space = {0}};
    struct msghdr header = {.msg_iov = &part,
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = CMSG_LEN(PARCEL_DESCRIPTORS * sizeof(int))};
    /* A peer that went with packets unread is reported first; what it sent is still queued. */
    ssize_t size = recvmsg(channel, &header, flags | MSG_CMSG_CLOEXEC);
    if (size < 0 && errno == ECONNRESET)
        size = recvmsg(channel, &header, flags | MSG_CMSG_CLOEXEC);
    parcel->count = 0;
    if (checked(size, "receive a message") < 0 || control.header.cmsg_len <= CMSG_LEN(0))
        return size;
    parcel->count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
    memcpy(parcel->descriptors, CMSG_DATA(&control.header), parcel->count * sizeof(int));
    while (parcel->count > most)
        close(parcel->descriptors[--parcel->count]);
    return size;
}
