/*
 * This module connects to the first of several addresses that accepts. When one is silent the next
 * starts beside it, as in RFC 8305, so a slow server can still win. It runs in the gate, which has
 * no privilege.
 */
#pragma once

#include <ev.h>

#include "enforcer/lib/formats/event.h"
#include "enforcer/services/gate/dial/inside.h"
#include "enforcer/services/gate/dial/lookup.h"

struct race {
    /* Called once, perhaps before `race_begin` returns, with a socket that it then owns, or -1. */
    void (*done)(struct race *race, int socket, enum cause cause);
    bool inside;            /* connect within the sandbox's network namespace */
    struct address address; /* the winner, or the last one tried */
    int error;              /* why they failed; a refusal says more than a missing route */

    struct attempt *attempts;
    size_t count;
    size_t started;
    size_t running;
    uint16_t port;
    ev_timer timer;
    struct socket_request request;
};

/* The caller zeroes the race, and sets `done` and `inside`. The addresses are copied. */
void race_begin(struct race *race, const struct addresses *addresses, uint16_t port);
/* Does nothing unless the race is on. */
void race_cancel(struct race *race);
