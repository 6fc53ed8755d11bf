/*
 * This module builds a batch of netlink requests, sends it, and reads the kernel's answers.
 * Rootless, init calls it with capabilities of the sandbox's own user namespace. The agent of
 * `isolation vm` calls it as the guest's root.
 */
#pragma once

#include <linux/netlink.h>
#include <stdalign.h>
#include <stddef.h>
#include <stdint.h>

struct netlink {
    alignas(struct nlmsghdr) uint8_t bytes[32 << 10];
    size_t size;
    size_t last; /* where the request in hand starts */
};

void netlink_request(struct netlink *batch, uint16_t type, uint16_t flags, const void *body,
                     size_t size);
void netlink_put(struct netlink *batch, uint16_t type, const void *value, size_t size);

/* Attributes put between these two calls are nested in one of this type. */
size_t netlink_nest(struct netlink *batch, uint16_t type);
void netlink_unnest(struct netlink *batch, size_t nest);

/* Empties the batch. Returns -1, with errno set, if the kernel refused any request. */
int netlink_send(struct netlink *batch, int socket);
