/*
 * What the processes of a held sandbox say to each other. A joiner has two SOCK_SEQPACKET channels:
 *
 *     joiner ── its connection ──  the usher that accepted it, which hands it on to the monitor
 *     joiner ── its seat ────────  init; the usher speaks on it first, then hands it to the joiner
 *
 * A joiner may vanish or stall at any moment, so only trouble of the host's fails the process.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum note_kind {
    NOTE_TAKEN,    /* usher to init: a joiner has connected, so it is no longer the spare */
    NOTE_TERMINAL, /* usher to init; and back twice, with each end or with an errno in `value` */
    NOTE_STREAM,   /* usher to joiner: the far end of standard stream `value` */
    NOTE_STARTED,  /* usher to joiner: the seat. `value` is 1 if output must be asked for */
    NOTE_SIGNAL,   /* joiner to init: `value` for the command; with `extra`, for its group */
    NOTE_STOPPED,  /* to joiner: the command was suspended */
    NOTE_EXITED,   /* init to joiner: `value` is the status. With `extra`, something was refused */
    NOTE_LEFTOVER, /* joiner to init: a far end that a background process still writes to */
    NOTE_FILE,     /* joiner to init: where the last leftover's output goes */
    NOTE_OUTPUT,   /* joiner to monitor: may `value` bytes pass? And back: how many may */
    NOTE_EXPLAIN,  /* joiner to monitor: the command's status. And back, after the lines */
    NOTE_ENDED,    /* monitor to joiner: the sandbox is gone. A status, and the output left */
    NOTE_LINE,     /* to joiner: any packet of text, as `notice` writes it */
    NOTE_SILENCE,  /* not sent: nothing has arrived yet */
    NOTE_GONE,     /* not sent: the other end has closed, or made no sense */
};

struct note {
    enum note_kind kind;
    int32_t value;
    int32_t extra;
    int descriptor;   /* -1, or one that the receiver owns */
    const char *line; /* valid until the next note is received */
};

/* Never waits. Returns false if the note could not be sent. `descriptor` may be -1. */
bool note_send(int channel, enum note_kind kind, int32_t value, int32_t extra, int descriptor);
void note_send_line(int channel, const char *line);

struct note note_receive(int channel, bool wait);
