/* This file builds and sends a joiner's request. */
#include "sdk/c/join/request.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "sdk/c/join/fd_packet.h"

struct join_request *join_request_pack(const struct join_request *header,
                                       const struct join_texts *texts)
{
    const char *const facts[] = {texts->directory, texts->terminal, NULL};
    const char *const *const lists[] = {facts, texts->variables, texts->command};
    const size_t count = sizeof(lists) / sizeof(*lists);
    size_t size = offsetof(struct join_request, text);
    for (size_t i = 0; i < count; i++)
        for (const char *const *text = lists[i]; text != NULL && *text != NULL; text++)
            size += strlen(*text) + 1;
    errno = E2BIG;
    struct join_request *request =
        size > JOIN_REQUEST_MAX_SIZE ? NULL : calloc(1, sizeof(*request) + size);
    if (request == NULL)
        return NULL;

    *request = *header;
    memcpy(request->version, JOIN_VERSION, sizeof(JOIN_VERSION));
    request->header_size = sizeof(*request);
    request->size = (uint32_t)size;
    char *end = request->text;
    for (size_t i = 0; i < count; i++)
        for (const char *const *text = lists[i]; text != NULL && *text != NULL; text++)
            end = stpcpy(end, *text) + 1;
    while (texts->variables != NULL && texts->variables[request->variables] != NULL)
        request->variables++;
    return request;
}

int join_request_write(int connection, const struct join_request *request, const int streams[3])
{
    struct fd_packet packet = {0};
    for (int stream = 0; stream < 3; stream++)
        if (request->streams.of[stream] == STREAM_DIRECT)
            packet.descriptors[packet.count++] = streams[stream];
    for (size_t sent = 0; sent < request->size; sent += packet.size, packet.count = 0) {
        packet.bytes = (char *)request + sent;
        packet.size = MIN(request->size - sent, JOIN_REQUEST_PACKET_SIZE);
        if (fd_packet_try_send(connection, &packet, 0) < 0)
            return -1;
    }
    return 0;
}
