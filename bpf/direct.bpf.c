/*
 * These programs enforce `network direct`, where nothing else stands between the workload and the
 * network.
 */
#include "bpf/dial.h"

#include <linux/if_ether.h>
#include <linux/ip.h>
#include <linux/ipv6.h>

/* Both ends of a packet that is plain TCP or UDP. */
struct packet {
    struct peer source;
    struct peer destination;
};

struct ports {
    __be16 source;
    __be16 destination;
};

static __always_inline bool is_listen_port(const struct peer *local)
{
    return look_up_port(CLASS_LISTEN, local->transport, local->port).answer == TABLE_OUT;
}

static __always_inline bool is_loopback(const struct peer *peer)
{
    if ((peer->address[0] | peer->address[1]) != 0)
        return false;
    if (peer->address[2] == bpf_htonl(0xffff))
        return bpf_ntohl(peer->address[3]) >> 24 == IN_LOOPBACKNET;
    return peer->address[2] == 0 && peer->address[3] == bpf_htonl(1);
}

static __always_inline int bind_to(const struct peer *local)
{
    return local->port == 0 || is_listen_port(local) ? PERMIT : refuse(local, REFUSED_BIND, 0);
}

SEC("cgroup/bind4")
int ambit_bind4(struct bpf_sock_addr *call)
{
    const struct peer local = ipv4_peer(call->user_ip4, (__be16)call->user_port, call->protocol);
    return bind_to(&local);
}

SEC("cgroup/bind6")
int ambit_bind6(struct bpf_sock_addr *call)
{
    const struct peer local = IPV6_PEER(call->user_ip6, (__be16)call->user_port, call->protocol);
    return bind_to(&local);
}

static __always_inline bool read_ipv4(struct __sk_buff *buffer, struct packet *packet)
{
    struct {
        struct iphdr ip;
        struct ports ports;
    } start;
    if (bpf_skb_load_bytes(buffer, 0, &start, sizeof(start)) != 0 ||
        start.ip.ihl != sizeof(start.ip) / 4)
        return false;
    packet->source = ipv4_peer(start.ip.saddr, start.ports.source, start.ip.protocol);
    packet->destination = ipv4_peer(start.ip.daddr, start.ports.destination, start.ip.protocol);
    return true;
}

static __always_inline bool read_ipv6(struct __sk_buff *buffer, struct packet *packet)
{
    struct {
        struct ipv6hdr ip;
        struct ports ports;
    } start;
    if (bpf_skb_load_bytes(buffer, 0, &start, sizeof(start)) != 0)
        return false;
    packet->source = IPV6_PEER(start.ip.saddr.s6_addr32, start.ports.source, start.ip.nexthdr);
    packet->destination =
        IPV6_PEER(start.ip.daddr.s6_addr32, start.ports.destination, start.ip.nexthdr);
    return true;
}

/* False for IP options, an extension header or another protocol. Fragments are never seen here. */
static __always_inline bool read_packet(struct __sk_buff *buffer, struct packet *packet)
{
    const bool is_ipv4 = buffer->protocol == bpf_htons(ETH_P_IP);
    if (!(is_ipv4 ? read_ipv4(buffer, packet) : read_ipv6(buffer, packet)))
        return false;
    return packet->source.transport == IPPROTO_TCP || packet->source.transport == IPPROTO_UDP;
}

/* A TCP socket that is not listening was either dialled under a rule, or accepted here before. */
SEC("cgroup_skb/ingress")
int ambit_ingress(struct __sk_buff *buffer)
{
    struct packet packet;
    const struct bpf_sock *socket = buffer->sk;
    if (socket == NULL || !read_packet(buffer, &packet))
        return REFUSE;
    if (packet.source.transport == IPPROTO_UDP)
        return look_up(&packet.source).answer == TABLE_OUT ? PERMIT : REFUSE;
    if (socket->state != BPF_TCP_LISTEN)
        return PERMIT;
    return is_loopback(&packet.destination) && is_listen_port(&packet.destination) ? PERMIT
                                                                                   : REFUSE;
}

/* A control message can add a route to one datagram, which no socket option shows. */
SEC("cgroup_skb/egress")
int ambit_egress(struct __sk_buff *buffer)
{
    struct packet packet;
    if (!read_packet(buffer, &packet))
        return REFUSE;
    if (packet.destination.transport == IPPROTO_TCP)
        return PERMIT;
    return look_up(&packet.destination).answer == TABLE_OUT ? PERMIT : REFUSE;
}
