/*
 * Answers the seccomp notifications of the workload's execs and, where there is no eBPF, of its
 * connects. It can only refuse: a call that it lets go on still meets every other layer. Under
 * `--trace` it also answers for the allowlist, exactly as the allowlist would.
 */
#pragma once

#include "enforcer/helper/hold/seats.h"
#include "enforcer/helper/init/dial.h"
#include "enforcer/helper/init/init.h"
#include "enforcer/helper/init/start.h"

struct watch {
    const struct sandbox *sandbox;
    int listener;  /* -1 where an outer sandbox has the only one */
    bool adopting; /* under `--trace`, `listener` is a timer until the command has made the real one
                    */
    struct seats *seats; /* of a held sandbox; else there are none */
    uint64_t refusals;   /* of starts */
    struct dialler dialler;
    struct guards guards;
    LIST(struct start) waiting; /* for the approver, who has the first */
};

/* Puts the filter on init, which never execs, so that all its children inherit it; but see
 * trace/tracer.h. */
void watch_open(struct watch *watch, const struct sandbox *sandbox, struct seats *seats);

/* Call when `listener` is readable. */
void watch_answer(struct watch *watch);
void watch_approval(struct watch *watch, bool approved);
