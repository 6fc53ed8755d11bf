#include "enforcer/run/network/inside.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/netlink.h"
#include "enforcer/lib/formats/gate_start.h"
#include "enforcer/lib/match/host.h"
#include "enforcer/run/network/sockets.h"
#include "enforcer/services/init/redirect.h"

enum {
    LOOPBACK_INDEX = 1,
    DNS_PORT = 53,
    ROOM_FOR_A_THREAD = 4, /* under `limit processes`, which init's own threads count against */
    MOST_PORT_LISTENERS = 256
};

struct network {
    const struct launch *launch;
    int control;
    int kernel;   /* a netlink socket inside */
    int settings; /* /proc/sys, opened before the host's files go out of reach */
    bool threaded;
    pthread_t thread;
    struct netlink batch;
};

/* With no address but 127.0.0.1, `getaddrinfo` with AI_ADDRCONFIG finds nothing at all. */
static void raise_loopback(struct network *network)
{
    const struct ifinfomsg link = {
        .ifi_index = LOOPBACK_INDEX, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    const struct ifaddrmsg address = {AF_INET, .ifa_prefixlen = 32, .ifa_index = LOOPBACK_INDEX};
    const uint32_t self = htonl(STAND_IN_SELF);
    netlink_request(&network->batch, RTM_NEWLINK, 0, &link, sizeof(link));
    netlink_request(&network->batch, RTM_NEWADDR, NLM_F_CREATE, &address, sizeof(address));
    netlink_put(&network->batch, IFA_LOCAL, &self, sizeof(self));
    must(netlink_send(&network->batch, network->kernel), "bring the sandbox's loopback up");
}

/* Makes every address local, so that a connection to any of them can be handed to the gate. */
static void route_inward(struct network *network, int family)
{
    const struct rtmsg route = {.rtm_family = (uint8_t)family,
                                .rtm_table = RT_TABLE_LOCAL,
                                .rtm_protocol = RTPROT_STATIC,
                                .rtm_scope = RT_SCOPE_HOST,
                                .rtm_type = RTN_LOCAL};
    netlink_request(&network->batch, RTM_NEWROUTE, NLM_F_CREATE, &route, sizeof(route));
    netlink_put(&network->batch, RTA_OIF, &(uint32_t){LOOPBACK_INDEX}, sizeof(uint32_t));
    must(netlink_send(&network->batch, network->kernel), "route the sandbox's connections");
}

static void hand_over(const struct network *network, enum socket_role role, int socket)
{
    channel_send(network->control, MESSAGE_SOCKET, role,
                 must(socket, "make a socket for the gate"));
    close(socket);
}

static uint16_t port_of(int listener)
{
    struct sockaddr_in6 bound = {0}; /* both families keep the port in the same place */
    must(getsockname(listener, (struct sockaddr *)&bound, &(socklen_t){sizeof(bound)}),
         "read the gate's port");
    return ntohs(bound.sin6_port);
}

/* The last resort. The workload then cannot serve on a port that it may also connect to. */
static void listen_on_each_port(const struct network *network, int family)
{
    uint16_t ports[MOST_PORT_LISTENERS];
    const size_t count = granted_ports(&network->launch->bundle.policy, ports, COUNT_OF(ports));
    for (size_t i = 0; i < count; i++)
        hand_over(network, SOCKET_STEERED, socket_serving(family, SOCK_STREAM, true, ports[i]));
}

static void open_way_out(struct network *network, int family)
{
    const int listener = socket_serving(family, SOCK_STREAM, false, 0);
    if (listener < 0 && lacks_ipv6(family))
        return;
    must(listener, "make a socket for the gate");
    route_inward(network, family);
    if (network->launch->ebpf) {
        hand_over(network, SOCKET_STEERED, listener);
    } else if (redirect_to(&network->launch->bundle, family, port_of(listener)) == 0) {
        if (family == AF_INET) /* the two families share the timeouts */
            redirect_keep_connections(network->settings);
        hand_over(network, SOCKET_REDIRECTED, listener);
    } else {
        close(listener);
        listen_on_each_port(network, family);
    }
}

static bool grants_a_host(const struct policy *policy)
{
    FOR_EACH(host, policy->hosts)
        if (!(host->flags & RULE_DENY))
            return true;
    return false;
}

static void *make_namespace(void *argument)
{
    struct network *network = argument;
    must(unshare(CLONE_NEWNET), "make the network namespace");
    network->kernel =
        must(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE), "open a netlink socket");
    raise_loopback(network);
    /* This namespace's own setting. Where /proc/sys is read-only, low ports just stay closed. */
    write_text_at(network->settings, "net/ipv4/ip_unprivileged_port_start", "0");
    if (!network->launch->gated)
        return NULL;

    hand_over(network, SOCKET_DNS_UDP, socket_serving(AF_INET, SOCK_DGRAM, false, DNS_PORT));
    hand_over(network, SOCKET_DNS_TCP, socket_serving(AF_INET, SOCK_STREAM, false, DNS_PORT));
    if (grants_a_host(&network->launch->bundle.policy)) {
        open_way_out(network, AF_INET);
        open_way_out(network, AF_INET6);
    }
    return NULL;
}

static struct network begun;

void network_begin(const struct launch *launch, int control)
{
    const struct limit *processes = policy_limit(&launch->bundle.policy, LIMIT_PROCESSES);
    begun.launch = launch;
    begun.control = control;
    begun.settings = open("/proc/sys", O_PATH | O_CLOEXEC);
    begun.threaded = (processes == NULL || processes->value >= ROOM_FOR_A_THREAD) &&
                     pthread_create(&begun.thread, NULL, make_namespace, &begun) == 0;
    if (!begun.threaded)
        make_namespace(&begun);
}

void network_enter(void)
{
    if (!begun.threaded)
        return;
    errno = pthread_join(begun.thread, NULL);
    must(-errno, "wait for the network namespace");
    CLOSING const int namespace =
        must(ioctl(begun.kernel, SIOCGSKNS), "find the network namespace");
    must(setns(namespace, CLONE_NEWNET), "enter the network namespace");
}
