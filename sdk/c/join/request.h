/*
 * This module defines what a joiner asks for: a command, and all that it would inherit in a plain
 * run. The joiner sends it with the caller's rights, and a join child receives it with the
 * workload's.
 */
#pragma once

#include <signal.h>
#include <stdint.h>

#include "enforcer/lib/host/stream_modes.h"

#define JOIN_VERSION AMBIT_VERSION "/2"

enum {
    JOIN_REQUEST_MAX_SIZE = 8 << 20, /* the kernel takes 6 MiB of arguments */
    JOIN_REQUEST_PACKET_SIZE = 32 << 10
};

/* How the monitor tells a joiner of refusals and limits. */
enum join_telling {
    TELL_IN_LINES,
    TELL_NOTHING,
    TELL_AS_DATA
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
    uint32_t variables; /* how many the text has */
    uint8_t telling;
    /* A call's directory must exist inside, and a kill ends its daemons too. The directory of
     * `--join` is the host's, and is entered only if it is visible. */
    bool is_call;
    char text[]; /* the texts below, in order; each ends in NUL */
};

struct join_texts {
    const char *directory;        /* or "" */
    const char *terminal;         /* TERM, or "" */
    const char *const *variables; /* NAME=VALUE, ending with NULL; or NULL */
    const char *const *command;
};

/* Completes `header` with the texts. Returns one block, for `free`; or NULL with errno set. */
struct join_request *join_request_pack(const struct join_request *header,
                                       const struct join_texts *texts);

/* `streams` has a descriptor for each that is STREAM_DIRECT. Returns -1 with errno set. */
int join_request_write(int connection, const struct join_request *request, const int streams[3]);
