/*
 * This module answers the calls that the filter stops: the workload's execs and, where there is no
 * eBPF, its connects. It can only refuse those: one that it lets go on still meets every other
 * layer. Where the filter stops a call in place of refusing it, this answers exactly as the filter
 * would. Init calls it with the workload's user and no capability.
 */
#pragma once

#include <poll.h>

#include "enforcer/lib/formats/question.h"
#include "enforcer/services/init/connect_watch.h"
#include "enforcer/services/init/exec_attempt.h"
#include "enforcer/services/init/held/join_slots.h"
#include "enforcer/services/init/init.h"
#include "enforcer/services/init/intercept/tracer.h"

/* A start that was asked about and refused. */
struct refused_start {
    char *identity; /* its process, file and arguments; or NULL */
    enum reply reply;
    int64_t until_ms;
};

struct watch {
    const struct sandbox *sandbox;
    int listener; /* under INTERCEPT_BY_NOTIFICATION; else -1 */
    struct tracer tracer;
    struct join_slots *slots; /* of a held sandbox; else there are none */
    uint64_t refusals;        /* of starts */
    struct resolver_client resolver_client;
    struct guards guards;
    LIST(struct exec_attempt) waiting;            /* for the reply to a question */
    struct refused_start refused[MOST_QUESTIONS]; /* the latest, as a ring */
    size_t next_refused;
    int64_t next_release_ms;
};

/* Chooses the sandbox's interception, or fails if a rule or an option cannot have the one it needs.
 */
void watch_open(struct watch *watch, struct sandbox *sandbox, struct join_slots *slots);
/* Takes the listener over, which may be -1. */
void watch_listen(struct watch *watch, int listener);

/* Call when `listener` is readable. */
void watch_notification(struct watch *watch);
/* Takes each wait status. Returns true if it tells of an end or a suspension, for init to act on.
 */
bool watch_status(struct watch *watch, pid_t thread, int status);

/* Fills in the sockets on which replies are awaited, and returns how many there are. */
size_t watch_list_replies(const struct watch *watch, struct pollfd sources[MOST_QUESTIONS]);
/* Takes that list back from `poll`, before any other function here is called. */
void watch_take_replies(struct watch *watch, const struct pollfd *sources, size_t count);

/* Call before every wait. Returns how many milliseconds that wait may last, or -1 for ever. */
int watch_release_killed(struct watch *watch);
