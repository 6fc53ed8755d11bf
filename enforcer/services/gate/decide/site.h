/*
 * A site is where the workload asked to go, and this module tells what the policy says about it. It
 * runs in the gate, which has no privilege.
 */
#pragma once

#include "enforcer/lib/formats/event.h"
#include "enforcer/lib/match/host.h"
#include "enforcer/services/gate/wire/authority.h"

struct site {
    const char *name;       /* lives as long as the gate; "" if an address was dialled */
    struct address address; /* as dialled: for a name, its stand-in */
    uint16_t port;
};

/* The outcome of a check, with the rule behind it. */
struct ruling {
    enum cause cause;
    origin_id origin;
    /* What went wrong and what to do, where the cause does not say enough; or NULL. Borrowed. */
    const char *detail;
};

bool site_has_name(const struct site *site);
/* Whether it is a port of the host's loopback. */
bool site_is_localhost(const struct site *site);

/* Whether a name that the client claims, in a ClientHello or a request, is this site. */
bool site_is_called(const struct site *site, const struct authority *claim);

/* Whether the rule grants TCP connections to this site. */
bool site_is_granted_by(const struct policy *policy, const struct site *site,
                        const struct host_rule *rule);

/* Whether only rules with `ask` grant it. */
bool site_is_asked_about(const struct policy *policy, const struct site *site);

/* Checks the tables again, whatever let the connection get here. Only TCP protocols are kept. */
struct host_verdict site_verdict(const struct bundle *bundle, const struct site *site);

/* Whether the site's name may lead to `address`. An allowed address has the baseline as origin. */
struct ruling site_screen(const struct policy *policy, const struct site *site,
                          const struct address *address, bool may_be_private);

/* The refusal for a verdict that names `origin`. */
struct ruling ruling_refused_by(origin_id origin);
