/*
 * This module sends and receives one packet of any size with a few descriptors. Like all of this
 * folder, it is linked into both libambit and the services, and leaves every error to its caller.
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

/* These are like `send` and `recv`, but never fail with EINTR. */
ssize_t fd_packet_try_send(int channel, const struct fd_packet *packet, int flags);
/* The caller owns the descriptors, of which any beyond `most` are closed. */
ssize_t fd_packet_try_receive(int channel, struct fd_packet *packet, size_t most, int flags);
