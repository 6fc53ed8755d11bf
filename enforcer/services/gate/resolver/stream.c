/*
 * This file serves DNS over TCP, where each message follows its length. It runs in the gate, which
 * has no privilege.
 */
#include "enforcer/services/gate/resolver/resolver.h"

#include <errno.h>
#include <ev.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "enforcer/lib/formats/cursor.h"
#include "enforcer/services/gate/listener.h"

enum {
    LENGTH_SIZE = 2,
    STREAMS_MAX = 128,
};

struct stream {
    struct gate *gate;
    ev_io readable;
    ev_timer silence;
    size_t size;
    uint8_t bytes[LENGTH_SIZE + DNS_QUERY_MAX];
};

static size_t stream_count;

static void end_stream(struct stream *stream)
{
    ev_io_stop(EV_DEFAULT, &stream->readable);
    ev_timer_stop(EV_DEFAULT, &stream->silence);
    close(stream->readable.fd);
    free(stream);
    stream_count--;
}

/* A client that lets a whole socket buffer of replies pile up is dropped. */
static bool answer(struct stream *stream, struct cursor query)
{
    uint8_t reply[LENGTH_SIZE + DNS_REPLY_MAX];
    const size_t size = resolver_answer(stream->gate, query.next, query.left, reply + LENGTH_SIZE);
    reply[0] = (uint8_t)(size >> 8);
    reply[1] = (uint8_t)size;
    ev_timer_again(EV_DEFAULT, &stream->silence);
    return size != 0 &&
           send(stream->readable.fd, reply, LENGTH_SIZE + size, 0) == (ssize_t)(LENGTH_SIZE + size);
}

static bool answer_whole_queries(struct stream *stream)
{
    for (;;) {
        struct cursor rest = {.next = stream->bytes, .left = stream->size};
        const struct cursor query = cursor_vector(&rest, LENGTH_SIZE);
        if (query.failed && stream->size == sizeof(stream->bytes))
            resolver_report_unread(CAUSE_MALFORMED,
                                   "the query is over 4 KiB; send it with less padding");
        if (query.failed)
            return stream->size < sizeof(stream->bytes);
        if (!answer(stream, query))
            return false;
        memmove(stream->bytes, rest.next, rest.left);
        stream->size = rest.left;
    }
}

static void on_readable(struct ev_loop *loop UNUSED, ev_io *watcher, int events UNUSED)
{
    struct stream *stream = OWNER_OF(watcher, struct stream, readable);
    const ssize_t got =
        recv(watcher->fd, stream->bytes + stream->size, sizeof(stream->bytes) - stream->size, 0);
    if (got < 0 && errno == EAGAIN)
        return;
    stream->size += got > 0 ? (size_t)got : 0;
    if (got <= 0 || !answer_whole_queries(stream))
        end_stream(stream);
}

static void on_silence(struct ev_loop *loop UNUSED, ev_timer *watcher, int events UNUSED)
{
    end_stream(OWNER_OF(watcher, struct stream, silence));
}

static void on_accepted(struct gate *gate, int client)
{
    if (stream_count == STREAMS_MAX) {
        resolver_report_unread(
            CAUSE_EXHAUSTED,
            "128 connections to the sandbox's resolver are open; close some, or ask over UDP");
        socket_reset(client);
        return;
    }
    stream_count++;
    struct stream *stream = allocate(sizeof(*stream));
    stream->gate = gate;
    ev_io_init(&stream->readable, on_readable, client, EV_READ);
    ev_timer_init(&stream->silence, on_silence, 0, SILENCE_SECONDS);
    ev_io_start(EV_DEFAULT, &stream->readable);
    ev_timer_again(EV_DEFAULT, &stream->silence);
}

void resolver_serve_streams(struct gate *gate, int socket)
{
    listener_start(gate, socket, on_accepted);
}
