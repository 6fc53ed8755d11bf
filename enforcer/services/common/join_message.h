/*
 * This module defines what the processes of a held sandbox say to each other: the joiner, the join
 * child, init and the monitor, none of which has privilege. A joiner has two SOCK_SEQPACKET
 * channels:
 *
 * - Its connection leads to the join child that accepted it, which hands it on to the monitor.
 * - Its slot's channel leads to init. The join child uses it first, then hands it to the joiner.
 *
 * A joiner may vanish or stall at any moment, so only a lack of resources fails the process.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum join_message_kind {
    JOIN_TAKEN,    /* join child to init: a joiner has connected, so it is no longer the spare */
    JOIN_TERMINAL, /* join child to init; and back twice, with each end or with an errno in `value`
                    */
    JOIN_STREAM,   /* join child to joiner: the far end of standard stream `value` */
    JOIN_STARTED,  /* join child to joiner: the slot's channel. `value` is 1 if output must be asked
                      for */
    JOIN_SIGNAL,   /* joiner to init: `value` for the command; with `extra`, for its group */
    JOIN_STOPPED,  /* to joiner: the command was suspended */
    JOIN_EXITED,   /* init to joiner: `value` is the status. With `extra`, something was refused */
    JOIN_ORPHAN_STREAM, /* joiner to init: a far end that a background process still writes to */
    JOIN_FILE,          /* joiner to init: where the last orphan stream's output goes */
    JOIN_OUTPUT,        /* joiner to monitor: may `value` bytes pass? And back: how many may */
    JOIN_EXPLAIN,       /* joiner to monitor: the command's status. And back, after the lines */
    JOIN_ENDED,         /* monitor to joiner: the sandbox is gone. A status, and the output left */
    JOIN_LINE,          /* to joiner: any packet of text, as `notice` writes it */
    JOIN_NOTHING,       /* not sent: nothing has arrived yet */
    JOIN_GONE,          /* not sent: the other end has closed, or made no sense */
};

struct join_message {
    enum join_message_kind kind;
    int32_t value;
    int32_t extra;
    int descriptor;   /* -1, or one that the receiver owns */
    const char *line; /* valid until the next message is received */
};

/* Never waits. Returns false if the message could not be sent. `descriptor` may be -1. */
bool join_message_send(int channel, enum join_message_kind kind, int32_t value, int32_t extra,
                       int descriptor);
void join_message_send_line(int channel, const char *line);

struct join_message join_message_receive(int channel, bool wait);
