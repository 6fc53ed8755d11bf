/*
 * The eBPF programs share this header with the compiler, which fills their table, and with the
 * monitor, which reads their refusals.
 *
 * The programs are fixed; the policy is one longest-prefix table, which is asked twice:
 *
 *   1. (KEY_ADDRESS, address)              -> a class: addresses that the same rules cover
 *   2. (KEY_PORT, class, transport, port)  -> a route, and the rule behind it
 *
 * A miss in either is a refusal with no rule. An IPv4 address is `::ffff:a.b.c.d`, and an
 * unspecified address counts as the loopback address that it reaches. The compiler computes every
 * entry with `match_dial`, so precedence is decided there and nowhere else.
 *
 * Connect and sendmsg fail with EPERM on TABLE_REFUSED (dial.h). With a gate (gated.bpf.c), new TCP
 * connections with TABLE_OUT are steered to the gate's listeners.
 *
 * Under `network direct` (direct.bpf.c), no route is TABLE_INSIDE. A fixed port can be
 * bound only if it is a `listen` port: TCP in CLASS_LISTEN. Packets come in only on a connection
 * that exists, to a `listen` port on loopback, or from a UDP peer with TABLE_OUT. No packet leaves
 * with IP options or IPv6 extension headers, since those can name another destination.
 */
#pragma once

#include <linux/types.h>

#define REFUSAL_RING_SIZE (64 << 10)
#define TABLE_MAX_ENTRIES (1 << 19)

/* The order of a bundle's `ebpf_maps`. Only a run with a gate has the last. */
enum map_slot {
    SLOT_TABLE,
    SLOT_REFUSALS,
    SLOT_LOST,
    SLOT_LISTENERS
};

/* The upper half of a constant whose lower half is a slot. The compiler makes it name that map. */
#define MAP_MARK 0x4d415053

enum key_kind {
    KEY_ADDRESS = 1,
    KEY_PORT = 2
};

enum {
    CLASS_LISTEN = 0,            /* holds the `listen` ports; no address has this class */
    KEY_ADDRESS_BITS = 32,       /* the bits of a key before the address */
    KEY_PORT_BITS = 32 * 2 + 16, /* and before the port */
    KEY_BITS = 32 + 128
};

struct table_key {
    __u32 bits; /* how many of the following bits count */
    __u32 kind;
    union {
        __be32 address[4];
        struct {
            __u32 class;
            __u16 transport; /* IPPROTO_TCP or IPPROTO_UDP */
            __be16 port;
        };
    };
};

/* The same numbers as `enum route`. */
enum table_route {
    TABLE_REFUSED,
    TABLE_INSIDE,
    TABLE_OUT
};

struct table_value {
    __u32 answer; /* a class for KEY_ADDRESS, an `enum table_route` for KEY_PORT */
    __u32 origin;
};

enum refused_call {
    REFUSED_CONNECT, /* or a datagram sent to an address */
    REFUSED_BIND
};

/* One record of the MAP_REFUSALS ring. */
struct refusal {
    __u8 address[16]; /* as in `struct address` */
    __u32 origin;     /* the denial, or 0 if no rule allows it */
    __u32 pid;        /* of the process, in the host's initial pid namespace */
    __u16 port;       /* host byte order */
    __u8 transport;   /* IPPROTO_TCP or IPPROTO_UDP */
    __u8 call;        /* enum refused_call */
    char comm[16];    /* chosen by the workload: any bytes, then a NUL */
};
