/*
 * This file encodes and decodes the messages of a held sandbox. The joiner, the join child, init
 * and the monitor call it, and none of them has privilege.
 */
#include "enforcer/services/common/join_message.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "enforcer/services/common/fd_packet.h"

/* No line starts with a NUL. */
struct wire_message {
    uint8_t zero;
    uint8_t kind;
    uint16_t unused;
    int32_t value;
    int32_t extra;
};

enum {
    LINE_MAX_SIZE = 4096
};

bool join_message_send(int channel, enum join_message_kind kind, int32_t value, int32_t extra,
                       int descriptor)
{
    struct wire_message wire = {.kind = (uint8_t)kind, .value = value, .extra = extra};
    const struct fd_packet packet = {&wire, sizeof(wire), {descriptor}, descriptor >= 0};
    return fd_packet_send(channel, &packet, MSG_DONTWAIT) > 0;
}

void join_message_send_line(int channel, const char *line)
{
    (void)send(channel, line, strlen(line), MSG_DONTWAIT | MSG_NOSIGNAL);
}

struct join_message join_message_receive(int channel, bool wait)
{
    static char bytes[LINE_MAX_SIZE + 1];
    struct fd_packet packet = {.bytes = bytes, .size = LINE_MAX_SIZE};
    const ssize_t size = fd_packet_receive(channel, &packet, 1, wait ? 0 : MSG_DONTWAIT);
    struct join_message message = {.kind = size < 0 && errno == EAGAIN ? JOIN_NOTHING : JOIN_GONE,
                                   .descriptor = packet.count > 0 ? packet.descriptors[0] : -1};
    struct wire_message wire;
    memcpy(&wire, bytes, sizeof(wire));
    if (size > 0 && bytes[0] != '\0') {
        bytes[size] = '\0';
        message.kind = JOIN_LINE;
        message.line = bytes;
    } else if (size == sizeof(wire) && wire.kind < JOIN_LINE) {
        message.kind = wire.kind;
        message.value = wire.value;
        message.extra = wire.extra;
    }
    return message;
}
