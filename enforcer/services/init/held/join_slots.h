/*
 * This module is init's side of a held sandbox. Each joined command has a slot, whose channel takes
 * the joiner's signals to the command and its status back. One join child is kept spare, so that no
 * joiner waits for a fork. Init calls it with the workload's user and no capability.
 */
#pragma once

#include "enforcer/services/init/held/join_child.h"
#include "enforcer/services/init/held/orphan_streams.h"

struct join_slot {
    pid_t child;            /* 0 once it is reaped */
    int channel;            /* -1 once the joiner has gone */
    int tracing;            /* where the join child will ask to be traced; else -1 */
    struct exec_area *area; /* NULL once the join child is reaped */
    bool spare;
    bool used;            /* a command has run in it, and ended */
    bool was_refused;     /* in the guest of `isolation vm`, some start was */
    bool examined;        /* init has seen the command's own exec */
    bool follows_at_once; /* the joiner came as soon as the last command had ended */
    bool timed_out;       /* init has killed it at the deadline */
    int64_t deadline_ms;  /* or 0 */
    uint64_t refusals;    /* the sandbox's count when the command began */
    uint64_t events;      /* how many init had sent when the joiner came */
    pid_t checked_as;     /* the join child, while the status waits for MESSAGE_CHECK */
    int status;
    int last_orphan; /* the last that the joiner gave, or -1 */
};

struct join_slots {
    const struct sandbox *sandbox;
    const uint64_t *refusals; /* how many starts the sandbox has refused */
    int poller;               /* readable when `join_slots_serve` has work */
    bool listening;           /* the listener is in it, because there is no spare */
    bool closed;
    int64_t last_end_ms;  /* of a command */
    int64_t spare_due_ms; /* when to fork the next spare; or 0 */
    size_t most_descriptors;
    LIST(struct join_slot) taken;
    struct orphan_streams orphans;
};

/* Returns the seccomp listener, or -1. */
int join_slots_open(struct join_slots *slots, const struct sandbox *sandbox,
                    const uint64_t *refusals);
void join_slots_serve(struct join_slots *slots);
/* Call before every wait. Returns how many milliseconds that wait may last, or -1 for ever. */
int join_slots_catch_up(struct join_slots *slots);

/* Takes the wait status of any child of init. */
void join_slots_reap(struct join_slots *slots, pid_t child, int status);
/* Signals the process group of each command that is running. */
void join_slots_signal(struct join_slots *slots, int number);

/* Takes the supervisor's answer to MESSAGE_CHECK. */
void join_slots_checked(struct join_slots *slots, pid_t child);

/* If `pid` is a join child at its exec, returns its working directory, once. Else NULL. */
const char *join_slots_claim_exec(struct join_slots *slots, pid_t pid);

/* Kills the commands, and reports no more: the monitor will tell the joiners why. */
void join_slots_close(struct join_slots *slots);
