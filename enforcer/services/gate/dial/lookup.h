/*
 * This module resolves real names with the host's `getaddrinfo`. Each name in flight has a thread
 * of its own, so no lookup waits for another; those who ask for the same name meanwhile share its
 * answer. Nothing is cached. It runs in the gate, which has no privilege.
 */
#pragma once

#include <sys/queue.h>

#include "enforcer/lib/bundle/rules.h"

enum {
    ADDRESSES_MAX = 64
};

struct addresses {
    size_t count;
    struct address items[ADDRESSES_MAX];
    int error; /* of `getaddrinfo`, if a lookup found none */
};

struct lookup {
    LIST_ENTRY(lookup) link;
    bool pending;
    /* Called later from the loop. `found` lasts for the call, and is empty if the lookup failed. */
    void (*done)(struct lookup *lookup, const struct addresses *found);
};

void lookups_start(void);

/*
 * `search` lets the host's search domains apply. Returns NULL, or a static phrase that says why the
 * lookup cannot begin and what to do.
 */
const char *lookup_begin(struct lookup *lookup, const char *name, bool search);
/* Does nothing unless the lookup is pending. */
void lookup_cancel(struct lookup *lookup);
