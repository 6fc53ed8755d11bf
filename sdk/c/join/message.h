/*
 * This module defines what the processes of a held sandbox say to each other: the joiner, the join
 * child, init and the monitor. A joiner is `ambit-run --join`, or a call through libambit. It has
 * two SOCK_SEQPACKET channels:
 *
 * - Its connection leads to the join child that accepted it, which hands it on to the monitor.
 * - Its slot's channel leads to init. The join child uses it first, then hands it to the joiner.
 *
 * A process that holds a sandbox through libambit is its owner, and has two more: see owner.h.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum join_message_kind {
    JOIN_TAKEN,    /* join child to init: a joiner has connected, so it is no longer the spare */
    JOIN_TERMINAL, /* join child to init; and back twice, with each end or an errno in `value` */
    JOIN_STREAM,   /* join child to joiner: the far end of standard stream `value` */
    JOIN_STARTED,  /* join child to joiner: the slot's channel. With `value`, ask before output */
    JOIN_SIGNAL,   /* joiner to init: `value` for the command; with `extra`, for its group */
    JOIN_KILL,     /* joiner to init: end the command with its group and its descendants */
    JOIN_TIMEOUT,  /* libambit to init: do that after `value` milliseconds */
    JOIN_ABSENT,  /* libambit to init: a command of the host, found on PATH if `value`; and its file
                   */
    JOIN_STOPPED, /* to joiner: the command was suspended */
    JOIN_EXITED,  /* init to joiner: `value` is the status, and `extra` has the flags below */
    JOIN_ORPHAN_STREAM, /* joiner to init: a far end that a background process still writes to */
    JOIN_FILE,          /* joiner to init: where the last orphan stream's output goes */
    JOIN_OUTPUT,        /* joiner to monitor: may `value` bytes pass? And back: how many may */
    JOIN_EXPLAIN,       /* joiner to monitor: the command's status. And back, after the lines */
    JOIN_ENDED,         /* monitor to joiner: the sandbox is gone. A status, and the output left */
    JOIN_REFUSAL,       /* monitor or init to libambit: a line; `detail` has the allowing rules */
    JOIN_LIMIT,         /* monitor to libambit: a line; `detail` is the name of the limit */
    OWNER_READY,        /* monitor to owner: commands can start. The line is the release */
    OWNER_HAND_OUT,     /* owner to monitor: a file of labels. Back: a line if they are refused */
    OWNER_REMATCH,  /* owner to planner. Back: `value` if the matches hold, `extra` if for good */
    OWNER_QUESTION, /* monitor to owner: a file of JSON. The line is the question's id */
    OWNER_ANSWER,   /* owner to monitor: that id, and an `enum ambit_answer` in `value` */
    JOIN_LINE,      /* to joiner: any packet of text, as `notice` writes it */
    JOIN_NOTHING,   /* not sent: nothing has arrived yet */
    JOIN_GONE,      /* not sent: the other end has closed, or made no sense */
};

enum join_exit_flag {
    JOIN_WAS_REFUSED = 1, /* init refused some start while the command ran */
    JOIN_NO_EVENTS = 2,   /* the monitor has heard nothing in that time, so need not be asked */
    JOIN_TIMED_OUT = 4    /* init has killed it after JOIN_TIMEOUT */
};

struct join_message {
    enum join_message_kind kind;
    int32_t value;
    int32_t extra;
    int descriptor;     /* -1, or one that the receiver owns */
    const char *line;   /* these two may be NULL in one that is sent, and never are in one that */
    const char *detail; /* has been received */
};

enum {
    JOIN_PACKET_SIZE = 4096
};

/* Holds the texts of a message that has been received. */
struct join_buffer {
    char bytes[JOIN_PACKET_SIZE + 2];
};

/* Never waits. A long line is cut, and a long detail left out. Returns -1 with errno set. */
int join_message_write(int channel, const struct join_message *message);

/* Returns -1 with errno set if the call failed; the message is then JOIN_NOTHING or JOIN_GONE. */
int join_message_read(int channel, bool wait, struct join_buffer *buffer,
                      struct join_message *message);
