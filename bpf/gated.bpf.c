/* These programs serve a sandbox that has a network namespace of its own, and a gate. */
#include "bpf/dial.h"

enum {
    FAMILY_IPV4 = 2 /* AF_INET */
};

/* Runs for each new connection in the namespace, ahead of the workload's own listeners. */
SEC("sk_lookup")
int ambit_steer(struct bpf_sk_lookup *lookup)
{
    if (lookup->protocol != IPPROTO_TCP)
        return SK_PASS;
    const __u32 is_ipv6 = lookup->family != FAMILY_IPV4;
    const __be16 port = bpf_htons((__u16)lookup->local_port);
    /* Both are read before the choice: the verifier refuses a read through a chosen pointer. */
    const volatile struct bpf_sk_lookup *fields = lookup;
    const struct peer ipv4 = ipv4_peer(fields->local_ip4, port, IPPROTO_TCP);
    const struct peer ipv6 = IPV6_PEER(fields->local_ip6, port, IPPROTO_TCP);
    const struct peer peer = is_ipv6 ? ipv6 : ipv4;
    if (look_up(&peer).answer != TABLE_OUT)
        return SK_PASS;

    struct bpf_sock *listener = bpf_map_lookup_elem(MAP(SLOT_LISTENERS), &is_ipv6);
    if (listener == NULL)
        return SK_DROP;
    const long error = bpf_sk_assign(lookup, listener, 0);
    bpf_sk_release(listener);
    return error == 0 ? SK_PASS : SK_DROP;
}
