/*
 * These four programs decide connect and sendmsg, with a gate and without.
 *
 * The kernel sends a packet for an unspecified address to the socket's own address, whichever that
 * is. So the address is replaced with loopback first: what is checked is then what is reached.
 */
#pragma once

#include "bpf/table.h"

static __always_inline int dial(const struct peer *peer)
{
    const struct table_value route = look_up(peer);
    return route.answer != TABLE_REFUSED ? PERMIT : refuse(peer, REFUSED_CONNECT, route.origin);
}

static __always_inline int dial_ipv4(struct bpf_sock_addr *call)
{
    if (call->user_ip4 == 0)
        call->user_ip4 = bpf_htonl(INADDR_LOOPBACK);
    const struct peer peer = ipv4_peer(call->user_ip4, (__be16)call->user_port, call->protocol);
    return dial(&peer);
}

static __always_inline int dial_ipv6(struct bpf_sock_addr *call)
{
    struct peer peer = IPV6_PEER(call->user_ip6, (__be16)call->user_port, call->protocol);
    if ((peer.address[0] | peer.address[1] | peer.address[3]) == 0) {
        if (peer.address[2] == 0)
            peer.address[3] = bpf_htonl(1);
        else if (peer.address[2] == bpf_htonl(0xffff))
            peer.address[3] = bpf_htonl(INADDR_LOOPBACK);
        call->user_ip6[3] = peer.address[3];
    }
    return dial(&peer);
}

SEC("cgroup/connect4")
int ambit_connect4(struct bpf_sock_addr *call)
{
    return dial_ipv4(call);
}

SEC("cgroup/connect6")
int ambit_connect6(struct bpf_sock_addr *call)
{
    return dial_ipv6(call);
}

SEC("cgroup/sendmsg4")
int ambit_sendmsg4(struct bpf_sock_addr *call)
{
    return dial_ipv4(call);
}

SEC("cgroup/sendmsg6")
int ambit_sendmsg6(struct bpf_sock_addr *call)
{
    return dial_ipv6(call);
}
