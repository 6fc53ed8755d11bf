/*
 * This module gets a connected socket for an allowed site: it looks the name up, applies the
 * address rules, races the addresses, and perhaps asks a proxy. It runs in the gate, which has no
 * privilege.
 */
#pragma once

#include "enforcer/services/gate/gate.h"

struct dial;

struct dial_request {
    const struct site *site; /* must outlive the dial */
    bool may_be_private;
    bool is_plain_http; /* so a proxy can carry it without a tunnel */
    bool inside;        /* the site is a port of the sandbox's loopback */
    void *owner;
};

struct dial_result {
    int socket;             /* the callback owns it; -1 if there is a cause */
    struct ruling ruling;   /* names a rule only for a denied address */
    struct address address; /* the one reached or refused; else the site's */
    bool forwards; /* the socket leads to a proxy that takes requests, and not through a tunnel */
};

/* The dial is already freed. The ruling's detail lasts for the call. */
typedef void dial_callback(void *owner, const struct dial_result *result);

/* `done` is called later, from the loop. */
struct dial *dial_begin(const struct gate *gate, struct dial_request wanted, dial_callback *done);
void dial_cancel(struct dial *dial);
/* For a dial that the end of the run cuts short: what it waited for, as a static phrase. */
const char *dial_describe_wait(const struct dial *dial);
