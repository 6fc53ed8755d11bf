#include "enforcer/services/common/note.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "enforcer/services/common/parcel.h"

/* No line starts with a NUL. */
struct wire_note {
    uint8_t zero;
    uint8_t kind;
    uint16_t unused;
    int32_t value;
    int32_t extra;
};

enum {
    LINE_MAX_SIZE = 4096
};

bool note_send(int channel, enum note_kind kind, int32_t value, int32_t extra, int descriptor)
{
    struct wire_note wire = {.kind = (uint8_t)kind, .value = value, .extra = extra};
    const struct parcel parcel = {&wire, sizeof(wire), {descriptor}, descriptor >= 0};
    return parcel_send(channel, &parcel, MSG_DONTWAIT) > 0;
}

void note_send_line(int channel, const char *line)
{
    (void)send(channel, line, strlen(line), MSG_DONTWAIT | MSG_NOSIGNAL);
}

struct note note_receive(int channel, bool wait)
{
    static char bytes[LINE_MAX_SIZE + 1];
    struct parcel parcel = {.bytes = bytes, .size = LINE_MAX_SIZE};
    const ssize_t size = parcel_receive(channel, &parcel, 1, wait ? 0 : MSG_DONTWAIT);
    struct note note = {.kind = size < 0 && errno == EAGAIN ? NOTE_SILENCE : NOTE_GONE,
                        .descriptor = parcel.count > 0 ? parcel.descriptors[0] : -1};
    struct wire_note wire;
    memcpy(&wire, bytes, sizeof(wire));
    if (size > 0 && bytes[0] != '\0') {
        bytes[size] = '\0';
        note.kind = NOTE_LINE;
        note.line = bytes;
    } else if (size == sizeof(wire) && wire.kind < NOTE_LINE) {
        note.kind = wire.kind;
        note.value = wire.value;
        note.extra = wire.extra;
    }
    return note;
}
