/*
 * This module sends and receives one packet of any size with a few descriptors. Unlike
 * base/channel.h, it leaves errors to the caller. Init, the monitor and the joiner call it, and
 * none of them has privilege.
 */
#pragma once

#include <stddef.h>
#include <sys/types.h>

enum {
    FD_PACKET_DESCRIPTORS = 3
};

struct fd_packet {
    void *bytes;
    size_t size;
    int descriptors[FD_PACKET_DESCRIPTORS];
    size_t count;
};

/* These take the flags of `send` and `recv`, and return what those do. */
ssize_t fd_packet_send(int channel, const struct fd_packet *packet, int flags);
/* The caller owns the descriptors, of which any beyond `most` are closed. */
ssize_t fd_packet_receive(int channel, struct fd_packet *packet, size_t most, int flags);
