/*
 * This module decides lookups and connections. The gate, init, the egress back end and `explain`
 * all use it. It makes no system call, and needs no rights.
 */
#pragma once

#include "enforcer/lib/bundle/rules.h"
#include "enforcer/lib/match/address.h"

/*
 * Rules only add, so a verdict is the union of the grants that match, less the denials. Grants with
 * `ask` count only where no plain grant matches.
 */
struct host_verdict {
    uint32_t protocols;         /* enum protocol; 0 is a refusal */
    uint32_t private_protocols; /* those that may also reach a private or loopback address */
    origin_id origin;           /* the most specific grant, the denial, or ORIGIN_BASELINE */
    bool asks;                  /* the connection must wait for a person's yes */
};

/* Whether this is the target `*`, which is stored as a wildcard with an empty name. */
bool host_is_any(uint32_t kind, const char *name);
/* What a rule writes before the stored name: nothing, `*.`, or the whole of `*`. */
const char *host_wildcard_prefix(uint32_t kind, const char *name);

/* Whether the rule's target covers a name in normal form, or an address, on any port. */
bool host_rule_covers_name(const struct policy *policy, const struct host_rule *rule,
                           const char *name);
bool host_rule_covers_address(const struct host_rule *rule, const struct address *address);

struct host_verdict match_name(const struct policy *policy, const char *name, uint16_t port);

/* A real address. Only `localhost` rules grant a loopback address; a range never does. */
struct host_verdict match_address(const struct policy *policy, const struct address *address,
                                  uint16_t port);

/* The range that the policy chose for stand-in addresses, or the default. */
struct address_range stand_in_network(const struct policy *policy);
bool is_in_stand_in_network(const struct policy *policy, const struct address *address);

/* The `deny connect` on an IPv4 address that this IPv6 address embeds, or ORIGIN_BASELINE. */
origin_id match_embedded_denial(const struct policy *policy, const struct address *address,
                                uint16_t port);

/* The most specific entry that covers the name, and the entry that holds the address; or NULL. */
const struct stand_in *stand_in_for_name(const struct bundle *bundle, const char *name);
const struct stand_in *stand_in_at(const struct bundle *bundle, const struct address *address);

enum route {
    ROUTE_REFUSED,
    ROUTE_INSIDE, /* it stays on the sandbox's own loopback */
    ROUTE_OUT,    /* through the gate, or straight out under `network direct` */
};

/*
 * What becomes of an address as the workload dials it, stand-in or real, with PROTOCOL_TCP or
 * PROTOCOL_UDP. The eBPF programs give the same answer from their tables.
 */
enum route match_dial(const struct bundle *bundle, const struct address *address, uint16_t port,
                      enum protocol transport, origin_id *origin);
