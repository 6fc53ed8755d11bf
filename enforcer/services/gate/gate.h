/*
 * This header holds the state of `ambit-gate`, which is the sandbox's resolver and the relay that
 * carries its TCP connections out. The gate runs outside the sandbox without privilege, under its
 * own Landlock rules and seccomp filter.
 *
 *   start/     reads what the supervisor handed over, and confines the process
 *   wire/      parsers of hostile bytes; no I/O, no policy
 *   decide/    names, sites and budgets; no I/O
 *   inspect/   what `tls` and `http` demand of a client's bytes; no I/O
 *   exchange/  the HTTP inside a connection to an inspected host; no I/O
 *   tls/       the run's certificates, and TLS on a socket
 *   ask.c      what waits for a person
 *   resolver/  answers the sandbox's DNS queries
 *   dial/      resolves a real name and connects, directly or through a proxy
 *   relay/     a connection's life, and the moving of its bytes
 *
 * All of it runs on one libev loop. Only `getaddrinfo` runs on other threads (dial/lookup.c).
 */
#pragma once

#include "enforcer/lib/host/ports.h"
#include "enforcer/services/gate/decide/meter.h"
#include "enforcer/services/gate/decide/names.h"
#include "enforcer/services/gate/wire/proxy.h"

#define UNUSED __attribute__((unused))
#define OWNER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* How long a peer may leave the gate waiting for the rest of a message. */
#define SILENCE_SECONDS 10.0

struct gate_secret {
    const char *variable;
    const char *value;
    const char *stand_in;
};

/* One for the whole process. */
struct gate {
    struct bundle bundle;
    struct names names;
    struct meter *host_meters;
    const struct proxy *proxy; /* NULL without one */
    size_t connections_max;
    port_mapping_list ports;

    /* For inspected hosts. The three texts are in PEM. */
    struct meter *request_meters;
    LIST(struct gate_secret) secrets;
    const char *certificate;
    const char *key;
    const char *trusted;
    bool is_unrecorded; /* nobody wants to hear of allowed requests */
};
