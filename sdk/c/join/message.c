/* This file encodes and decodes the messages of a held sandbox. It trusts no sender. */
#include "sdk/c/join/message.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "sdk/c/join/fd_packet.h"

/* No packet of text starts with a NUL. A line may follow, and after a NUL a detail. */
struct wire_message {
    uint8_t zero;
    uint8_t kind;
    uint16_t unused;
    int32_t value;
    int32_t extra;
};

enum {
    LONGEST_TEXT = (JOIN_PACKET_SIZE - sizeof(struct wire_message)) / 2 - 1
};

int join_message_write(int channel, const struct join_message *message)
{
    const struct wire_message wire = {
        .kind = (uint8_t)message->kind, .value = message->value, .extra = message->extra};
    char bytes[JOIN_PACKET_SIZE];
    char *end = mempcpy(bytes, &wire, sizeof(wire));
    if (message->line != NULL)
        end = mempcpy(end, message->line, strnlen(message->line, LONGEST_TEXT));
    if (message->detail != NULL && strlen(message->detail) <= LONGEST_TEXT) {
        *end++ = '\0';
        end = stpcpy(end, message->detail);
    }
    const struct fd_packet packet = {
        bytes, (size_t)(end - bytes), {message->descriptor}, message->descriptor >= 0};
    return fd_packet_try_send(channel, &packet, MSG_DONTWAIT) < 0 ? -1 : 0;
}

int join_message_read(int channel, bool wait, struct join_buffer *buffer,
                      struct join_message *message)
{
    char *bytes = buffer->bytes;
    struct fd_packet packet = {.bytes = bytes, .size = JOIN_PACKET_SIZE};
    const ssize_t size = fd_packet_try_receive(channel, &packet, 1, wait ? 0 : MSG_DONTWAIT);
    *message = (struct join_message){.kind = size < 0 && errno == EAGAIN ? JOIN_NOTHING : JOIN_GONE,
                                     .descriptor = packet.count > 0 ? packet.descriptors[0] : -1,
                                     .line = "",
                                     .detail = ""};
    if (size <= 0)
        return (int)size;
    bytes[size] = bytes[size + 1] = '\0';
    struct wire_message wire = {.kind = JOIN_GONE};
    if ((size_t)size >= sizeof(wire))
        memcpy(&wire, bytes, sizeof(wire));
    if (bytes[0] != '\0') {
        message->kind = JOIN_LINE;
        message->line = bytes;
    } else if (wire.kind < JOIN_LINE) {
        message->kind = wire.kind;
        message->value = wire.value;
        message->extra = wire.extra;
        message->line = bytes + sizeof(wire);
        message->detail = message->line + strlen(message->line) + 1;
    }
    return 0;
}
