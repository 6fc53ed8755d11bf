/*
 * This module holds the connections and requests that wait for a person. All that are alike share
 * one question to the monitor, and a yes for the run is remembered. It runs in the gate, which has
 * no privilege.
 */
#pragma once

#include <sys/queue.h>

#include "enforcer/services/gate/decide/site.h"

/* Its owner zeroes it, and sets `answered`. */
struct waiter {
    TAILQ_ENTRY(waiter) link;
    struct question *question; /* NULL unless it waits */
    void (*answered)(struct waiter *waiter, struct ruling ruling);
};

/*
 * Asks about the event with these strings, which NULL ends. Returns CAUSE_ASKED if `answered` will
 * be called later from the loop, and else the outcome.
 */
struct ruling ask_about(struct waiter *waiter, struct event event, const char *const *strings);

/* Also for one that does not wait. The last waiter to go withdraws the question. */
void ask_cancel(struct waiter *waiter);

/* Once the sandbox is gone: refuses all that waits, and all that would. */
void ask_no_more(void);
