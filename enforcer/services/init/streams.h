/*
 * This module makes the terminal and the pipes for the standard streams that are relayed. Init and
 * the join children call it, with the workload's user and no capability.
 */
#pragma once

#include "enforcer/services/init/init.h"

struct streams {
    int ends[3];  /* the workload's; -1 for a stream that is passed on as it is */
    int far[3];   /* the relay's; each appears once, and the rest are -1 */
    int terminal; /* the sandbox's own, which is then the controlling terminal; or -1 */
};

/* Gives the master, then the terminal. Returns -1 with errno set. */
int streams_make_terminal(int ends[2]);

/* If the modes have a terminal, `terminal` is a new one, and this process leads a new session. */
struct streams streams_make(const struct stream_modes *modes, const int terminal[2]);

/* For a plain run: makes the launcher's streams, and sends their far ends to the supervisor. */
struct streams streams_open(const struct sandbox *sandbox);

/* Puts the ends in place of this process's own streams, for the command to inherit. */
void streams_adopt(const struct streams *streams);

/* The modes for this sandbox. A relay's terminal only carries bytes: the guest's does the editing.
 */
struct stream_modes streams_of(const struct sandbox *sandbox, struct stream_modes modes);
