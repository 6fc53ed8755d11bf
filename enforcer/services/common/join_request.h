/*
 * This module defines what a joiner asks for: a command, and all that it would inherit in a plain
 * run. The joiner sends it with the caller's rights, and a join child receives it with the
 * workload's.
 */
#pragma once

#include "enforcer/lib/base/launch.h"
#include "enforcer/lib/host/stream_modes.h"

enum {
    JOIN_REQUEST_MAX_SIZE = 8 << 20 /* the kernel takes 6 MiB of arguments */
};

/* The streams that are handed over as they are travel with its first packet. */
struct join_request {
    char version[16];
    uint32_t header_size;
    uint32_t size; /* with the text */
    struct stream_modes streams;
    sigset_t blocked;
    sigset_t ignored;
    mode_t umask;
    bool quiet;
    char text[]; /* the working directory or "", TERM or "", then the command; each ends in NUL */
};

/* Those that this process ignores, and that a program which it starts would too. */
sigset_t ignored_signals(void);

/* Describes this process. The result is one block, for `free`. */
struct join_request *join_request_make(const struct launch *launch);

/* It reports no error, since a holder that refuses the request sends its own message. */
void join_request_send(int connection, const struct join_request *request);

/* Fills JOIN_REQUEST_MAX_SIZE bytes at most. `streams` gets -1 for each one that is to be relayed.
 */
void join_request_receive(int connection, struct join_request *request, int streams[3]);
