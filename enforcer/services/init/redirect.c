/*
 * This file makes the gate's listeners, and writes the nftables rules that lead to them. Init calls
 * it only when rootless, with capabilities of the sandbox's own user namespace and none on the
 * host.
 */
#include "enforcer/services/init/redirect.h"

#include <arpa/inet.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/sockets.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/lib/match/host.h"
#include "enforcer/services/init/netlink.h"

#define NAME "ambit" /* of the table and of its chain */
/* In seconds, which is 23 days. The kernel keeps it in an int, at up to 1,000 ticks a second. */
#define LONGEST_TIMEOUT "2000000"
enum {
    PRIORITY_OF_NAT = -100,
    MOST_PORT_LISTENERS = 256
};

struct rules {
    struct netlink batch;
    uint8_t family;
    uint16_t port;
    size_t nests[3]; /* the open list of expressions, expression, and its data */
};

static void put_number(struct rules *rules, uint16_t type, uint32_t value)
{
    const uint32_t big_endian = htonl(value);
    netlink_put(&rules->batch, type, &big_endian, sizeof(big_endian));
}

static void put_text(struct rules *rules, uint16_t type, const char *text)
{
    netlink_put(&rules->batch, type, text, strlen(text) + 1);
}

static void put_data(struct rules *rules, uint16_t type, const void *value, size_t size)
{
    const size_t nest = netlink_nest(&rules->batch, type);
    netlink_put(&rules->batch, NFTA_DATA_VALUE, value, size);
    netlink_unnest(&rules->batch, nest);
}

static void begin_object(struct rules *rules, uint16_t type)
{
    const struct nfgenmsg body = {.nfgen_family = rules->family};
    netlink_request(&rules->batch, NFNL_SUBSYS_NFTABLES << 8 | type, NLM_F_CREATE, &body,
                    sizeof(body));
}

static void begin_expression(struct rules *rules, const char *name)
{
    rules->nests[1] = netlink_nest(&rules->batch, NFTA_LIST_ELEM);
    put_text(rules, NFTA_EXPR_NAME, name);
    rules->nests[2] = netlink_nest(&rules->batch, NFTA_EXPR_DATA);
}

static void end_expression(struct rules *rules)
{
    netlink_unnest(&rules->batch, rules->nests[2]);
    netlink_unnest(&rules->batch, rules->nests[1]);
}

static void compare(struct rules *rules, uint32_t operation, const void *value, size_t size)
{
    begin_expression(rules, "cmp");
    put_number(rules, NFTA_CMP_SREG, NFT_REG_1);
    put_number(rules, NFTA_CMP_OP, operation);
    put_data(rules, NFTA_CMP_DATA, value, size);
    end_expression(rules);
}

static void load(struct rules *rules, uint32_t header, uint32_t offset, uint32_t size)
{
    begin_expression(rules, "payload");
    put_number(rules, NFTA_PAYLOAD_DREG, NFT_REG_1);
    put_number(rules, NFTA_PAYLOAD_BASE, header);
    put_number(rules, NFTA_PAYLOAD_OFFSET, offset);
    put_number(rules, NFTA_PAYLOAD_LEN, size);
    end_expression(rules);
}

static void begin_tcp_rule(struct rules *rules)
{
    begin_object(rules, NFT_MSG_NEWRULE);
    put_text(rules, NFTA_RULE_TABLE, NAME);
    put_text(rules, NFTA_RULE_CHAIN, NAME);
    rules->nests[0] = netlink_nest(&rules->batch, NFTA_RULE_EXPRESSIONS);
    begin_expression(rules, "meta");
    put_number(rules, NFTA_META_DREG, NFT_REG_1);
    put_number(rules, NFTA_META_KEY, NFT_META_L4PROTO);
    end_expression(rules);
    compare(rules, NFT_CMP_EQ, &(uint8_t){IPPROTO_TCP}, 1);
}

static void end_with_redirect(struct rules *rules)
{
    begin_expression(rules, "immediate");
    put_number(rules, NFTA_IMMEDIATE_DREG, NFT_REG_1);
    put_data(rules, NFTA_IMMEDIATE_DATA, &(uint16_t){htons(rules->port)}, sizeof(uint16_t));
    end_expression(rules);
    begin_expression(rules, "redir");
    put_number(rules, NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1);
    end_expression(rules);
    netlink_unnest(&rules->batch, rules->nests[0]);
}

static void add_chain(struct rules *rules)
{
    begin_object(rules, NFT_MSG_NEWTABLE);
    put_text(rules, NFTA_TABLE_NAME, NAME);
    begin_object(rules, NFT_MSG_NEWCHAIN);
    put_text(rules, NFTA_CHAIN_TABLE, NAME);
    put_text(rules, NFTA_CHAIN_NAME, NAME);
    put_text(rules, NFTA_CHAIN_TYPE, "nat");
    const size_t hook = netlink_nest(&rules->batch, NFTA_CHAIN_HOOK);
    put_number(rules, NFTA_HOOK_HOOKNUM, NF_INET_LOCAL_OUT);
    put_number(rules, NFTA_HOOK_PRIORITY, (uint32_t)PRIORITY_OF_NAT);
    netlink_unnest(&rules->batch, hook);
}

static void unless_bound_for(struct rules *rules, const void *address, uint32_t size)
{
    load(rules, NFT_PAYLOAD_NETWORK_HEADER,
         rules->family == NFPROTO_IPV4 ? offsetof(struct iphdr, daddr)
                                       : offsetof(struct ip6_hdr, ip6_dst),
         size);
    compare(rules, NFT_CMP_NEQ, address, size);
}

static void redirect_outside(struct rules *rules)
{
    begin_tcp_rule(rules);
    if (rules->family == NFPROTO_IPV4) {
        unless_bound_for(rules, &(uint8_t){IN_LOOPBACKNET}, 1);
        unless_bound_for(rules, &(uint32_t){htonl(STAND_IN_SELF)}, sizeof(uint32_t));
    } else {
        unless_bound_for(rules, &in6addr_loopback, sizeof(in6addr_loopback));
    }
    end_with_redirect(rules);
}

static void redirect_ports(struct rules *rules, uint32_t low, uint32_t high)
{
    begin_tcp_rule(rules);
    load(rules, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct tcphdr, dest), sizeof(uint16_t));
    compare(rules, NFT_CMP_GTE, &(uint16_t){htons((uint16_t)low)}, sizeof(uint16_t));
    compare(rules, NFT_CMP_LTE, &(uint16_t){htons((uint16_t)high)}, sizeof(uint16_t));
    end_with_redirect(rules);
}

/* Denials may have cut holes in the rule's range. */
static void redirect_localhost(struct rules *rules, const struct bundle *bundle,
                               const struct host_rule *rule)
{
    const struct address loopback = {.bytes[15] = 1};
    origin_id origin = ORIGIN_BASELINE;
    for (uint32_t low = rule->port_low, end = low; low <= rule->port_high; low = ++end) {
        while (end <= rule->port_high &&
               match_dial(bundle, &loopback, (uint16_t)end, PROTOCOL_TCP, &origin) == ROUTE_OUT)
            end++;
        if (end > low)
            redirect_ports(rules, low, end - 1);
    }
}

/*
 * Has nftables send every TCP connection that leaves the sandbox's loopback, or goes to a granted
 * port of the host's, to `port` on the loopback of this family. Returns -1 with errno set.
 */
static int redirect_to(const struct bundle *bundle, int family, uint16_t port)
{
    const struct nfgenmsg batch = {.res_id = htons(NFNL_SUBSYS_NFTABLES)};
    FREEING struct rules *const rules = allocate(sizeof(*rules));
    rules->family = family == AF_INET ? NFPROTO_IPV4 : NFPROTO_IPV6;
    rules->port = port;
    netlink_request(&rules->batch, NFNL_MSG_BATCH_BEGIN, 0, &batch, sizeof(batch));
    add_chain(rules);
    redirect_outside(rules);
    FOR_EACH(rule, bundle->policy.hosts)
        if (rule->kind == HOST_LOCALHOST && !(rule->flags & RULE_DENY))
            redirect_localhost(rules, bundle, rule);
    netlink_request(&rules->batch, NFNL_MSG_BATCH_END, 0, &batch, sizeof(batch));

    CLOSING const int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);
    return kernel < 0 ? -1 : netlink_send(&rules->batch, kernel);
}

/*
 * Redirection rests on connection tracking, which forgets a quiet connection: a half-closed one
 * after 60 s. Its packets would then go astray. This lengthens the timeouts of the sandbox's
 * network namespace, and of no other. `settings` is a descriptor of /proc/sys.
 */
static void keep_connections(int settings)
{
    /* Both ends are sockets of this namespace, so the tracker sees every close and leaks nothing.
     */
    static const char *const states[] = {"established", "fin_wait",       "close_wait",
                                         "last_ack",    "unacknowledged", "max_retrans"};
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        FREEING char *const path =
            format_text("net/netfilter/nf_conntrack_tcp_timeout_%s", states[i]);
        if (write_text_at(settings, path, LONGEST_TIMEOUT) < 0) {
            notice("cannot set the sandbox's own /proc/sys/%s: %m; a half-closed connection may "
                   "hang after 60 s of silence, unless root launches the sandbox",
                   path);
            return;
        }
    }
}

static void hand_over(int channel, enum socket_role role, int socket)
{
    channel_send(channel, MESSAGE_SOCKET, role, must(socket, "make a socket for the gate"));
    close(socket);
}

/* The last resort. The workload then cannot serve on a port that it may also connect to. */
static void listen_on_each_port(const struct policy *policy, int family, int channel)
{
    FREEING bool *const listed = allocate(UINT16_MAX + 1);
    size_t count = 0;
    FOR_EACH(rule, policy->hosts)
        for (uint32_t port = rule->port_low; port <= rule->port_high; port++) {
            if ((rule->flags & RULE_DENY) || listed[port])
                continue;
            if (count++ == MOST_PORT_LISTENERS)
                fail_rule(policy, rule->origin,
                          "rootless, more than %d ports need nftables, which this kernel lacks; "
                          "load the nft_redir and nft_chain_nat modules, or launch as root",
                          MOST_PORT_LISTENERS);
            listed[port] = true;
            hand_over(channel, SOCKET_STEERED,
                      socket_serving(family, SOCK_STREAM, true, (uint16_t)port));
        }
}

static uint16_t port_of(int listener)
{
    struct sockaddr_in6 bound = {0}; /* both families keep the port in the same place */
    must(getsockname(listener, (struct sockaddr *)&bound, &(socklen_t){sizeof(bound)}),
         "read the gate's port");
    return ntohs(bound.sin6_port);
}

static void redirect_family(const struct launch *launch, int family, int channel)
{
    const int listener = socket_serving(family, SOCK_STREAM, false, 0);
    if (listener < 0 && lacks_ipv6(family))
        return;
    if (redirect_to(&launch->bundle, family,
                    port_of(must(listener, "make a socket for the gate"))) < 0) {
        close(listener);
        listen_on_each_port(&launch->bundle.policy, family, channel);
        return;
    }
    if (family == AF_INET) /* the two families share the timeouts */
        keep_connections(launch->descriptors[SLOT_SYSCTL]);
    hand_over(channel, SOCKET_REDIRECTED, listener);
}

void redirect_open(const struct launch *launch, int channel)
{
    if (!policy_grants_a_host(&launch->bundle.policy))
        return;
    redirect_family(launch, AF_INET, channel);
    redirect_family(launch, AF_INET6, channel);
}
