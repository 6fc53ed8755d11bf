/*
 * The relayed streams of joiners that have gone. A background server would die of a broken pipe, so
 * init goes on reading: into the joiner's file if the stream went to one, else into nothing.
 */
#pragma once

#include "enforcer/lib/base/system.h"

struct leftover {
    int from;
    int file; /* or -1 */
};

struct leftovers {
    int poller; /* an epoll instance, readable when there is something to move */
    LIST(struct leftover) streams;
};

struct leftovers leftovers_open(void);

/* These take the descriptors over. Each stream keeps up to two of them open. */
void leftovers_add(struct leftovers *leftovers, int from);
void leftovers_direct(struct leftovers *leftovers, int from, int file);

void leftovers_move(struct leftovers *leftovers);
