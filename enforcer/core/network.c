/*
 * The sandbox's network namespace. It has a loopback and no other device, so the only way out is
 * the gate, whose sockets are made here and sent to the supervisor. Where eBPF cannot steer
 * connections to the gate, init finishes the job, with the rights of its own user namespace.
 */
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/uio.h>

#include "enforcer/core/core.h"
#include "enforcer/lib/base/sockets.h"

enum {
    LOOPBACK_INDEX = 1,
    DNS_PORT = 53
};

static struct {
    const struct launch *launch;
    int channel; /* to the supervisor */
    int kernel;  /* a netlink socket inside */
} network;

/* Sends one request with one attribute. The kernel handles it at once, and answers only a refusal.
 */
static void configure(uint16_t type, const void *body, size_t size, uint16_t attribute,
                      uint32_t value, const char *action)
{
    struct nlmsghdr header = {.nlmsg_len = NLMSG_LENGTH(size + RTA_LENGTH(sizeof(value))),
                              .nlmsg_type = type,
                              .nlmsg_flags = NLM_F_REQUEST | NLM_F_CREATE};
    struct rtattr name = {RTA_LENGTH(sizeof(value)), attribute};
    struct iovec parts[] = {{&header, sizeof(header)},
                            {(void *)body, size},
                            {&name, sizeof(name)},
                            {&value, sizeof(value)}};
    must(writev(network.kernel, parts, COUNT_OF(parts)), action);
    struct {
        struct nlmsghdr header;
        struct nlmsgerr refusal;
    } answer = {0};
    if (recv(network.kernel, &answer, sizeof(answer), MSG_DONTWAIT) >= 0)
        errno = -answer.refusal.error;
    must(errno == EAGAIN ? 0 : -1, action);
}

/* With no address but 127.0.0.1, `getaddrinfo` with AI_ADDRCONFIG finds nothing at all. */
static void raise_loopback(void)
{
    static const char action[] = "bring the sandbox's loopback up";
    const struct ifinfomsg link = {
        .ifi_index = LOOPBACK_INDEX, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    const struct ifaddrmsg address = {AF_INET, .ifa_prefixlen = 32, .ifa_index = LOOPBACK_INDEX};
    configure(RTM_NEWLINK, &link, sizeof(link), IFLA_GROUP, 0, action);
    configure(RTM_NEWADDR, &address, sizeof(address), IFA_LOCAL, htonl(STAND_IN_SELF), action);
}

static void hand_over(enum socket_role role, int socket)
{
    channel_send(network.channel, MESSAGE_SOCKET, role, must(socket, "make a socket for the gate"));
    close(socket);
}

/* The route makes every address local, so that a connection to any can be handed to the gate. */
static void open_way_out(int family)
{
    const struct rtmsg route = {.rtm_family = (uint8_t)family,
                                .rtm_table = RT_TABLE_LOCAL,
                                .rtm_protocol = RTPROT_STATIC,
                                .rtm_scope = RT_SCOPE_HOST,
                                .rtm_type = RTN_LOCAL};
    const int listener = socket_serving(family, SOCK_STREAM, false, 0);
    if (listener < 0 && lacks_ipv6(family))
        return;
    if (network.launch->ebpf)
        hand_over(SOCKET_STEERED, listener);
    else
        close(must(listener, "make a socket for the gate"));
    configure(RTM_NEWROUTE, &route, sizeof(route), RTA_OIF, LOOPBACK_INDEX,
              "route the sandbox's connections");
}

void network_make(const struct launch *launch, int channel)
{
    network.launch = launch;
    network.channel = channel;
    must(unshare(CLONE_NEWNET), "make the network namespace");
    network.kernel =
        must(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE), "open a netlink socket");
    raise_loopback();
    /* This namespace's own setting. Where /proc/sys is read-only, low ports just stay closed. */
    write_text_at(launch->descriptors[SLOT_SYSCTL], "net/ipv4/ip_unprivileged_port_start", "0");
    if (launch->gated) {
        hand_over(SOCKET_DNS_UDP, socket_serving(AF_INET, SOCK_DGRAM, false, DNS_PORT));
        hand_over(SOCKET_DNS_TCP, socket_serving(AF_INET, SOCK_STREAM, false, DNS_PORT));
    }
    if (launch->gated && policy_grants_a_host(&launch->bundle.policy)) {
        open_way_out(AF_INET);
        open_way_out(AF_INET6);
    }
}
