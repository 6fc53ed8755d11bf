/* This file ends a service that has lost a packet for a lack of resources. */
#include "enforcer/services/common/fd_packet.h"

#include <errno.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/host/transient_error.h"

/* A peer may vanish or stall. But one whose packet was lost here would wait for it for ever. */
ssize_t fail_if_transient(ssize_t result, const char *action)
{
    return result < 0 && is_transient_error(errno) ? must(result, action) : result;
}

ssize_t fd_packet_send(int channel, const struct fd_packet *packet, int flags)
{
    return fail_if_transient(fd_packet_try_send(channel, packet, flags), "send a message");
}

ssize_t fd_packet_receive(int channel, struct fd_packet *packet, size_t most, int flags)
{
    return fail_if_transient(fd_packet_try_receive(channel, packet, most, flags),
                             "receive a message");
}
