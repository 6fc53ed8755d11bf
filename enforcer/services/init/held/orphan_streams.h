/*
 * An orphan stream is a relayed stream whose joiner has gone. A background server would die of a
 * broken pipe, so init goes on reading: into the joiner's file if the stream went to one, else into
 * nothing. Init calls it with the workload's user and no capability.
 */
#pragma once

#include "enforcer/lib/base/system.h"

struct orphan_stream {
    int from;
    int file; /* or -1 */
};

struct orphan_streams {
    int poller; /* an epoll instance, readable when there is something to move */
    LIST(struct orphan_stream) streams;
};

struct orphan_streams orphan_streams_open(void);

/* These take the descriptors over. Each stream keeps up to two of them open. */
void orphan_streams_add(struct orphan_streams *orphans, int from);
void orphan_streams_redirect(struct orphan_streams *orphans, int from, int file);

void orphan_streams_move(struct orphan_streams *orphans);
