/*
 * This file passes the messages of a held sandbox for the join child, init and the monitor, none of
 * which has privilege.
 */
#include "enforcer/services/common/join_message.h"

#include <string.h>
#include <sys/socket.h>

#include "enforcer/services/common/fd_packet.h"

static bool send_message(int channel, struct join_message message)
{
    return fail_if_transient(join_message_write(channel, &message), "send a message") == 0;
}

bool join_message_send(int channel, enum join_message_kind kind, int32_t value, int32_t extra,
                       int descriptor)
{
    return send_message(channel, (struct join_message){kind, value, extra, descriptor, NULL, NULL});
}

bool join_message_send_texts(int channel, enum join_message_kind kind, const char *line,
                             const char *detail, int descriptor)
{
    return send_message(channel, (struct join_message){kind, 0, 0, descriptor, line, detail});
}

void join_message_send_line(int channel, const char *line)
{
    (void)send(channel, line, strlen(line), MSG_DONTWAIT | MSG_NOSIGNAL);
}

struct join_message join_message_receive(int channel, bool wait)
{
    static struct join_buffer buffer;
    struct join_message message;
    fail_if_transient(join_message_read(channel, wait, &buffer, &message), "receive a message");
    return message;
}
