/*
 * This file stands in for the gate. The guest has only a loopback, set up as that of a rootless
 * sandbox is, so the workload's lookups and connections arrive at the agent's sockets. Each goes
 * over the link, and the bridge repeats it in the outer sandbox, where the real gate decides.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/in.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/sockets.h"
#include "enforcer/lib/formats/dns_name.h"
#include "enforcer/lib/match/address.h"
#include "enforcer/lib/match/host.h"
#include "enforcer/services/init/netlink.h"
#include "enforcer/services/vm/guest/guest.h"
#include "enforcer/services/vm/link/dial.h"

enum {
    LOOPBACK_INDEX = 1,
    ORIGINAL_DESTINATION = 80 /* SO_ORIGINAL_DST and IP6T_SO_ORIGINAL_DST */
};

/* It makes every address local. */
static void add_route(struct netlink *batch, uint8_t family)
{
    const struct rtmsg route = {.rtm_family = family,
                                .rtm_table = RT_TABLE_LOCAL,
                                .rtm_protocol = RTPROT_STATIC,
                                .rtm_scope = RT_SCOPE_HOST,
                                .rtm_type = RTN_LOCAL};
    netlink_request(batch, RTM_NEWROUTE, NLM_F_CREATE, &route, sizeof(route));
    netlink_put(batch, RTA_OIF, &(uint32_t){LOOPBACK_INDEX}, sizeof(uint32_t));
}

void guest_network_raise(const struct launch *launch)
{
    static struct netlink batch;
    const struct ifinfomsg link = {
        .ifi_index = LOOPBACK_INDEX, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    const struct ifaddrmsg address = {AF_INET, .ifa_prefixlen = 32, .ifa_index = LOOPBACK_INDEX};
    netlink_request(&batch, RTM_NEWLINK, 0, &link, sizeof(link));
    netlink_request(&batch, RTM_NEWADDR, NLM_F_CREATE, &address, sizeof(address));
    netlink_put(&batch, IFA_LOCAL, &(uint32_t){htonl(STAND_IN_SELF)}, sizeof(uint32_t));
    if (policy_grants_a_host(&launch->bundle.policy)) {
        add_route(&batch, AF_INET);
        add_route(&batch, AF_INET6);
    }
    CLOSING const int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    must(netlink_send(&batch, kernel), "set the guest's loopback up");
    must(write_text_at(AT_FDCWD, "/proc/sys/net/ipv4/ip_unprivileged_port_start", "0"),
         "open the guest's low ports");
}

void guest_network_open_resolver(struct agent *agent)
{
    static const char action[] = "make the guest's resolver";
    agent->resolver = must(socket_serving(AF_INET, SOCK_DGRAM, false, RESOLVER_PORT), action);
    *PUSH(agent->listeners) =
        must(socket_serving(AF_INET, SOCK_STREAM, false, RESOLVER_PORT), action);
}

/* The address that the workload dialled: the socket's own, unless nftables has redirected it. */
static bool find_destination(int connection, struct address *address, uint16_t *port)
{
    struct sockaddr_storage end;
    socklen_t length = sizeof(end);
    if (getsockname(connection, (struct sockaddr *)&end, &length) < 0 ||
        !address_from_socket((struct sockaddr *)&end, length, address, port))
        return false;
    length = sizeof(end);
    const int level = address_is_ipv4(address) ? IPPROTO_IP : IPPROTO_IPV6;
    return getsockopt(connection, level, ORIGINAL_DESTINATION, &end, &length) < 0 ||
           address_from_socket((struct sockaddr *)&end, length, address, port);
}

void guest_network_accept(struct agent *agent, int listener)
{
    for (int connection; (connection = accept_connection(listener)) >= 0;) {
        struct address address;
        uint16_t port = 0;
        if (!find_destination(connection, &address, &port)) {
            close_owned(&connection);
            continue;
        }
        const uint32_t id = agent_new_id(agent);
        link_send(&agent->link, (struct frame){FRAME_DIAL, id, port, .size = sizeof(address)},
                  &address);
        link_open(&agent->link, id, connection, CHANNEL_SOCKET);
    }
}

/* All queries leave by one socket of the bridge's, so each gets an id that leads back to its
 * client. */
void guest_network_ask(struct agent *agent)
{
    uint8_t query[FRAME_MAX_SIZE];
    const uint16_t number = agent->next_lookup++;
    struct lookup *lookup = &agent->lookups[number % LOOKUPS_IN_FLIGHT];
    const ssize_t size =
        recvfrom(agent->resolver, query, sizeof(query), 0, (struct sockaddr *)&lookup->client,
                 &(socklen_t){sizeof(lookup->client)});
    if (size < DNS_HEADER_SIZE)
        return;
    memcpy(&lookup->id, query, sizeof(lookup->id));
    memcpy(query, &number, sizeof(number));
    link_send(&agent->link, (struct frame){FRAME_LOOKUP, .size = (uint32_t)size}, query);
}

void guest_network_answer(struct agent *agent, const char *answer, size_t size)
{
    uint8_t bytes[FRAME_MAX_SIZE];
    uint16_t number = 0;
    memcpy(bytes, answer, size);
    memcpy(&number, answer, sizeof(number));
    const struct lookup *lookup = &agent->lookups[number % LOOKUPS_IN_FLIGHT];
    memcpy(bytes, &lookup->id, sizeof(lookup->id));
    (void)sendto(agent->resolver, bytes, size, 0, (const struct sockaddr *)&lookup->client,
                 sizeof(lookup->client));
}

void guest_network_inbound(struct agent *agent, uint32_t id, uint16_t port)
{
    static const struct address four = {{[10] = 0xff, 0xff, 127, 0, 0, 1}};
    static const struct address six = {{[15] = 1}};
    const int connection = dial(&four, port);
    link_open(&agent->link, id, connection >= 0 ? connection : dial(&six, port), CHANNEL_SOCKET);
}
