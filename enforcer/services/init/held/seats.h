/*
 * Init's side of a held sandbox: one seat for each joined command, which takes the joiner's signals
 * to it and its status back. One usher is kept spare, so that no joiner waits for a fork.
 */
#pragma once

#include "enforcer/services/init/held/leftovers.h"
#include "enforcer/services/init/held/usher.h"

struct seat {
    pid_t usher;         /* 0 once it is reaped */
    int channel;         /* -1 once the joiner has gone */
    int tracing;         /* where the usher will ask to be traced; else -1 */
    struct order *order; /* NULL once the usher is reaped */
    bool spare;
    bool used;         /* a command has run in it, and ended */
    bool examined;     /* init has seen the command's own exec */
    uint64_t refusals; /* the sandbox's count when the command began */
    pid_t checked_as;  /* the usher, while the status waits for MESSAGE_CHECK */
    int status;
    int leftover; /* the last that the joiner gave, or -1 */
};

struct seats {
    const struct sandbox *sandbox;
    const uint64_t *refusals; /* how many starts the sandbox has refused */
    int poller;               /* readable when `seats_serve` has work */
    bool listening;           /* the listener is in it, because there is no spare */
    bool closed;
    size_t most_descriptors;
    LIST(struct seat) taken;
    struct leftovers leftovers;
};

/* Returns the seccomp listener, or -1. */
int seats_open(struct seats *seats, const struct sandbox *sandbox, const uint64_t *refusals);
void seats_serve(struct seats *seats);

/* Takes the wait status of any child of init. */
void seats_reap(struct seats *seats, pid_t child, int status);
/* Takes the supervisor's answer to MESSAGE_CHECK. */
void seats_checked(struct seats *seats, pid_t usher);

/* If `pid` is an usher at its exec, returns its working directory, once. Else NULL. */
const char *seats_claim_exec(struct seats *seats, pid_t pid);

/* Kills the commands, and reports no more: the monitor will tell the joiners why. */
void seats_close(struct seats *seats);
