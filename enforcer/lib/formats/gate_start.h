/*
 * This header says how `ambit-gate` is started, by services/prepare/start_gate.c: in the caller's
 * network namespace, without privilege, with an empty environment but for the resolver's variables,
 * and with these descriptors.
 *
 * Each argument names the role of one more descriptor, from GATE_FD_SOCKETS upwards. The gate is
 * usually started when the first of those becomes readable, so clients may already be waiting.
 */
#pragma once

#include "enforcer/lib/base/launch.h"

enum gate_descriptor {
    /* A file that holds the bundle's bytes, as verified. Read it from offset 0. */
    GATE_FD_BUNDLE = 3,
    /* SOCK_SEQPACKET to the monitor, shared with other senders: see event.h. */
    GATE_FD_EVENTS,
    /*
     * SOCK_SEQPACKET to init, which answers a one-byte message (AF_INET or AF_INET6) with the same
     * byte and a new non-blocking TCP socket of the sandbox's network namespace, or with the byte
     * alone if it cannot. End of file means that the sandbox is gone: the gate then passes on what
     * the workload had already sent, while servers take it, reports its connections and exits with
     * 0.
     */
    GATE_FD_INIT,
    /*
     * A file of NUL-terminated `KEY=VALUE` settings, kept off the command line: `proxy=URL`,
     * `port=INSIDE=HOST`, `secret=NAME=VALUE`, `trusted=` with the host's authorities in PEM, and
     * `unrecorded=` if nobody wants to hear of allowed requests.
     */
    GATE_FD_SETTINGS,
    GATE_FD_SOCKETS
};

/*
 * With this one argument the gate only checks the bundle and the settings, and exits with 0 or 125.
 * If the policy inspects a host, it first adds to the settings what the later gate needs:
 * `certificate=` and `key=` in PEM, and `stand-in=NAME=TEXT` where none is given. What the sandbox
 * needs goes to its output: a line `NAME=TEXT` for each stand-in, an empty line, and the authority
 * in PEM.
 */
#define GATE_PREPARE "prepare"
#define GATE_STAND_IN_PREFIX "ambit-stand-in-"

/* Inside the sandbox, on 127.0.0.1:53. */
#define GATE_ROLE_DNS_UDP "dns-udp"
#define GATE_ROLE_DNS_TCP "dns-tcp"
/* A listener inside; `getsockname` on a connection gives the address that the workload dialled. */
#define GATE_ROLE_STEERED "steered"
/* A listener inside; SO_ORIGINAL_DST (IP6T_SO_ORIGINAL_DST) gives that address. */
#define GATE_ROLE_REDIRECTED "redirected"
/* A listener on the host's loopback, for the same port inside unless `port=` moves it. */
#define GATE_ROLE_INBOUND "inbound"
