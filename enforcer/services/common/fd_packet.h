/*
 * This module sends and receives one packet of any size with a few descriptors. Unlike
 * base/channel.h, it fails only for a lack of resources. Init, the monitor and the joiner call it,
 * and none of them has privilege.
 */
#pragma once

#include "sdk/c/join/fd_packet.h"

ssize_t fd_packet_send(int channel, const struct fd_packet *packet, int flags);
ssize_t fd_packet_receive(int channel, struct fd_packet *packet, size_t most, int flags);

/* Returns `result`; but if that is -1 because resources ran out, fails with "cannot ACTION". */
ssize_t fail_if_transient(ssize_t result, const char *action);
