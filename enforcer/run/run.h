/*
 * The supervisor's state. It stays outside the sandbox, keeps the launcher's privilege, and reads
 * nothing that the workload wrote: only fixed messages from its own children.
 */
#pragma once

#include "enforcer/lib/base/channel.h"
#include "enforcer/run/cgroup/cgroup.h"
#include "enforcer/run/network/ebpf.h"
#include "enforcer/services/plan/plan.h"

enum child {
    CHILD_INIT,
    CHILD_PLANNER,
    CHILD_MONITOR,
    CHILD_GATE,
    CHILD_SETTLER,
    CHILD_APPROVER,
    CHILD_KEEPER,
    CHILDREN
};

/* The two ends of a channel: the supervisor's or the reader's, and the other. */
enum {
    NEAR,
    FAR
};

struct gate_socket {
    enum socket_role role;
    int descriptor;
};

struct run {
    struct launch launch;
    struct cgroups cgroups;
    struct ebpf ebpf;
    struct plan *plan; /* in the pool, which the supervisor never reads */

    pid_t children[CHILDREN]; /* 0 before one has started, and once it is reaped */
    bool started[CHILDREN];
    int signals;
    int planned;   /* init's end of the planner's channel */
    int control;   /* to init */
    int monitor;   /* to the monitor, once it has started */
    int audit;     /* the log, until the monitor has it; else -1 */
    int events[2]; /* NEAR is the monitor's */
    int streams[3];
    int keeper;       /* to the keeper, under `--hold` */
    int listener;     /* its socket, until init has it; else -1 */
    int64_t began_ms; /* when the command was let go */
    int gate_program;
    int gate_channel; /* the gate's end of its channel to init */
    LIST(struct gate_socket) gate_sockets;

    struct outcome outcome;
};
