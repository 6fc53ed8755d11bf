/*
 * This module is the one client of a held sandbox. It follows one command from the connection to
 * its status. libambit's calls are built on it, and so is `ambit-run --join`, which adds a
 * terminal.
 */
#pragma once

#include "sdk/c/join/message.h"

enum {
    JOIN_STATUS_FAILURE = 125,
    JOIN_LAST_OUTPUT = 1 << 20 /* what the largest pipe holds; a background process may go on */
};

struct join_client {
    int connection;
    int slot;    /* -1 until the command has started, and constant from then on */
    int ends[3]; /* of the streams, or -1. Each that the sandbox makes replaces what is there */
    /* Takes each JOIN_LINE, JOIN_REFUSAL and JOIN_LIMIT. */
    void (*tell)(struct join_client *client, const struct join_message *message);
    int error;      /* why this process lost a message, which ends the connection; or 0 */
    bool counted;   /* output passes only after `join_client_ask_for_output` */
    bool stopped;   /* the command has been suspended */
    bool exited;    /* with `status` */
    bool no_events; /* see JOIN_NO_EVENTS */
    bool refused;   /* init refused some start meanwhile */
    bool timed_out; /* see JOIN_TIMED_OUT */
    bool explained; /* the monitor has answered JOIN_EXPLAIN */
    bool init_gone;
    bool was_cut;       /* the connection ended without the monitor's word */
    bool ended;         /* the connection has, with `ended_with` */
    size_t answers_due; /* from init, to JOIN_ABSENT */
    int status;
    int ended_with;
    uint64_t last_output; /* what may still pass once the sandbox has ended */
};

/* Returns a connection to the socket at `path`, or -1 with errno set. */
int join_dial(const char *path);
/* Returns the user who listens at the other end, or -1 with errno set. */
int64_t join_holder_user(int connection);

struct join_client join_client_open(int connection);

/* Each waits for one message, and notes what it says. */
void join_client_hear_connection(struct join_client *client);
void join_client_hear_init(struct join_client *client);

/* Sends a message on the slot's channel. It changes nothing here, so any thread may call it. */
int join_client_tell_init(const struct join_client *client, enum join_message_kind kind,
                          int32_t value, int32_t extra, int descriptor);

/* Returns how many bytes may pass under `limit output`. Fewer than `size` ends the sandbox. */
uint64_t join_client_ask_for_output(struct join_client *client, size_t size);

/* Has the monitor tell all that it knows about the command, and then set `explained`. */
void join_client_ask_why(struct join_client *client);
