/*
 * The eBPF programs use these functions to look up the table and to report a refusal. egress.h has
 * the rules for matching.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/in.h>
#include <stdbool.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "bpf/maps.h"

enum {
    REFUSE = 0,
    PERMIT = 1
};

struct peer {
    __be32 address[4];
    __be16 port;
    __u16 transport;
};

static __always_inline struct peer ipv4_peer(__be32 address, __be16 port, __u32 transport)
{
    return (struct peer){{0, 0, bpf_htonl(0xffff), address}, port, (__u16)transport};
}

#define IPV6_PEER(words, port, transport)                                                          \
    ((struct peer){{(words)[0], (words)[1], (words)[2], (words)[3]}, port, (__u16)(transport)})

static __always_inline struct table_value look_up_port(__u32 class, __u16 transport, __be16 port)
{
    struct table_key key = {.bits = KEY_BITS, .kind = KEY_PORT, .address = {0}};
    key.class = class;
    key.transport = transport;
    key.port = port;
    const struct table_value *value = bpf_map_lookup_elem(MAP(SLOT_TABLE), &key);
    return value != NULL ? *value : (struct table_value){TABLE_REFUSED, 0};
}

static __always_inline struct table_value look_up(const struct peer *peer)
{
    struct table_key key = {.bits = KEY_BITS, .kind = KEY_ADDRESS};
    __builtin_memcpy(key.address, peer->address, sizeof(key.address));
    const struct table_value *class = bpf_map_lookup_elem(MAP(SLOT_TABLE), &key);
    if (class == NULL)
        return (struct table_value){TABLE_REFUSED, 0};
    return look_up_port(class->answer, peer->transport, peer->port);
}

static __always_inline int refuse(const struct peer *peer, enum refused_call call, __u32 origin)
{
    struct refusal refusal = {
        .origin = origin,
        .pid = (__u32)(bpf_get_current_pid_tgid() >> 32),
        .port = bpf_ntohs(peer->port),
        .transport = (__u8)peer->transport,
        .call = call,
    };
    __builtin_memcpy(refusal.address, peer->address, sizeof(refusal.address));
    bpf_get_current_comm(refusal.comm, sizeof(refusal.comm));
    if (bpf_ringbuf_output(MAP(SLOT_REFUSALS), &refusal, sizeof(refusal), 0) == 0)
        return REFUSE;

    const __u32 first = 0;
    __u64 *lost = bpf_map_lookup_elem(MAP(SLOT_LOST), &first);
    if (lost != NULL)
        __sync_fetch_and_add(lost, 1);
    return REFUSE;
}
