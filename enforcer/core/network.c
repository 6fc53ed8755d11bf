/*
 * The sandbox's network namespace. It has a loopback and no other device, so the only way out is
 * the gate, whose sockets are made here and sent to the supervisor. Where eBPF cannot steer
 * connections to the gate, init finishes the job, with the rights of its own user namespace.
 *
 * Making the namespace takes as long as all the mounts, so a second thread of the builder does it.
 */
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include "enforcer/core/core.h"
#include "enforcer/lib/base/sockets.h"

enum {
    LOOPBACK_INDEX = 1,
    DNS_PORT = 53,
    ROOM_FOR_A_THREAD = 4 /* under `limit processes`, which the builder's threads count against */
};

static struct {
    const struct launch *launch;
    int channel; /* to the supervisor */
    int kernel;  /* a netlink socket inside */
    bool threaded;
    pthread_t thread;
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

static void *make_namespace(void *unused)
{
    const struct launch *launch = network.launch;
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
    return unused;
}

void network_begin(const struct launch *launch, int channel)
{
    const struct limit *processes = policy_limit(&launch->bundle.policy, LIMIT_PROCESSES);
    network.launch = launch;
    network.channel = channel;
    network.threaded = (processes == NULL || processes->value >= ROOM_FOR_A_THREAD) &&
                       pthread_create(&network.thread, NULL, make_namespace, NULL) == 0;
    if (!network.threaded)
        make_namespace(NULL);
}

/* Afterwards the builder has one thread again, so that its drop of privilege covers all of it. */
void network_enter(void)
{
    if (!network.threaded)
        return;
    errno = pthread_join(network.thread, NULL);
    must(-errno, "wait for the network namespace");
    CLOSING const int namespace =
        must(ioctl(network.kernel, SIOCGSKNS), "find the network namespace");
    must(setns(namespace, CLONE_NEWNET), "enter the network namespace");
}
