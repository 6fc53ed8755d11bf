/*
 * The monitor: the one process outside the sandbox that handles the workload's text. It has no
 * privilege. It relays the streams that cannot be handed over, and turns events into reports.
 */
#pragma once

#include "enforcer/lib/base/launch.h"

struct monitor_ends {
    int control;    /* to the supervisor */
    int events;     /* see event.h */
    int refusals;   /* the eBPF ring buffer, or -1 */
    int lost;       /* the count of refusals that the ring had no room for, or -1 */
    int audit;      /* the log, open for appending, or -1 */
    int streams[3]; /* the far ends of the relayed streams; each appears once, the rest are -1 */
};

_Noreturn void monitor_serve(const struct launch *launch, const struct monitor_ends *ends);
