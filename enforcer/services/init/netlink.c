/*
 * This file encodes netlink requests and their attributes. Rootless, init calls it with
 * capabilities of the sandbox's own user namespace. The agent of `isolation vm` calls it as the
 * guest's root.
 */
#include "enforcer/services/init/netlink.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "enforcer/lib/base/fail.h"

static void append(struct netlink *batch, const void *bytes, size_t size)
{
    const size_t padded = NLMSG_ALIGN(size);
    if (padded > sizeof(batch->bytes) - batch->size)
        fail("the sandbox's network needs too many rules; merge `connect localhost` ports");
    memset(batch->bytes + batch->size, 0, padded);
    memcpy(batch->bytes + batch->size, bytes, size);
    batch->size += padded;
    const uint32_t length = (uint32_t)(batch->size - batch->last);
    memcpy(batch->bytes + batch->last, &length, sizeof(length));
}

void netlink_request(struct netlink *batch, uint16_t type, uint16_t flags, const void *body,
                     size_t size)
{
    const struct nlmsghdr header = {.nlmsg_type = type, .nlmsg_flags = NLM_F_REQUEST | flags};
    batch->last = batch->size;
    append(batch, &header, sizeof(header));
    append(batch, body, size);
}

void netlink_put(struct netlink *batch, uint16_t type, const void *value, size_t size)
{
    const struct nlattr header = {(uint16_t)(sizeof(header) + size), type};
    append(batch, &header, sizeof(header));
    append(batch, value, size);
}

size_t netlink_nest(struct netlink *batch, uint16_t type)
{
    const size_t nest = batch->size;
    netlink_put(batch, type | NLA_F_NESTED, "", 0);
    return nest;
}

void netlink_unnest(struct netlink *batch, size_t nest)
{
    const uint16_t length = (uint16_t)(batch->size - nest);
    memcpy(batch->bytes + nest, &length, sizeof(length));
}

/* The kernel works through a batch inside `send`, and answers only the requests that failed. */
int netlink_send(struct netlink *batch, int socket)
{
    const ssize_t sent = send(socket, batch->bytes, batch->size, 0);
    batch->size = 0;
    if (sent < 0)
        return -1;
    struct {
        struct nlmsghdr header;
        struct nlmsgerr refusal;
    } answer = {0};
    if (recv(socket, &answer, sizeof(answer), MSG_DONTWAIT) < 0)
        return errno == EAGAIN ? 0 : -1;
    errno = -answer.refusal.error;
    return -1;
}
