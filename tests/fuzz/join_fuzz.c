/*
 * Plays a hostile sandbox to libambit's client. The input is packets, each after a byte of length,
 * which arrive in turn on the connection and on the slot's channel.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sdk/c/join/client.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static size_t sent;

/* No text may reach beyond its packet. */
static void tell(struct join_client *client, const struct join_message *message)
{
    (void)client;
    if (strlen(message->line) + strlen(message->detail) > sent)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0)
        abort();
    struct join_client client = join_client_open(ends[0]);
    client.tell = tell;
    client.answers_due = 2;
    for (size_t turn = 0; size > 0; turn++) {
        sent = MIN(*data, size - 1);
        if (send(ends[1], data + 1, sent, 0) < 0)
            abort();
        data += 1 + sent;
        size -= 1 + sent;
        client.slot = turn % 3 == 0 ? -1 : ends[0];
        (turn % 3 == 2 ? join_client_hear_init : join_client_hear_connection)(&client);
        if (client.ends[0] >= 0 || client.ends[1] >= 0 || client.ends[2] >= 0)
            abort(); /* no descriptor was sent */
    }
    close(ends[0]);
    close(ends[1]);
    return 0;
}
