/*
 * This module copies the relayed standard streams, and counts output against `limit output`. The
 * monitor and the joiner call it, without privilege.
 */
#pragma once

#include <limits.h>
#include <poll.h>
#include <sys/types.h>

#include "enforcer/lib/base/launch.h"
#include "enforcer/services/common/terminal.h"

/* One direction. It reads only when it is empty, so a slow reader slows the writer, as a pipe does.
 */
struct stream_flow {
    int from; /* -1 once it has ended */
    int to;
    size_t start;
    size_t end;
    char bytes[PIPE_BUF]; /* a pipe that polls writable takes this much without blocking */
};

enum {
    FLOW_FILE, /* standard input, where that is a file */
    FLOW_KEYS,
    FLOW_TERMINAL,
    FLOW_OUT,
    FLOW_ERROR,
    FLOWS,
    RELAY_SOURCES = FLOWS + 1
};

struct stream_relay {
    struct stream_flow flows[FLOWS];
    struct terminal terminal;
    int resizes;
    off_t file_offset; /* of the next read; the launcher's own offset stays where it is */
    uint64_t output_left;
    uint64_t (*ask)(size_t size); /* if set, it gives `output_left` anew before each piece */
    bool overflowed;
    bool suspended;
};

void relay_open(struct stream_relay *relay, uint64_t output_left, const int ends[3]);

/* Fills RELAY_SOURCES entries for `poll`, and returns its timeout. */
int relay_prepare(struct stream_relay *relay, struct pollfd *sources);

/* Acts on what `poll` found. Returns true, once, when the output limit is passed. */
bool relay_move(struct stream_relay *relay, const struct pollfd *sources);

/* While suspended, the launcher's terminal is as it was found, and is neither read nor written. */
void relay_suspend(struct stream_relay *relay, bool suspended);

/* Passes on the output that is left once the command is gone, in so many reads of each stream. */
void relay_finish(struct stream_relay *relay, size_t most_reads);
