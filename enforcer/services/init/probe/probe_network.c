/*
 * This file holds the probes of connections. None completes a handshake, so the gate never dials
 * anybody. It runs in place of the command, with exactly the command's rights.
 */
#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/sock_diag.h>
#include <netinet/ip.h>
#include <poll.h>
#include <string.h>

#include "enforcer/lib/match/address.h"
#include "enforcer/services/init/probe/probe.h"

enum {
    PATIENCE_MS = 10000,
    STEP_MS = 5,
    QUESTION_COUNT_OFFSET = 5, /* the low bytes, in a DNS header */
    ANSWER_COUNT_OFFSET = 7
};

union peer {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6; /* the port is in the same place */
};

/* Fills a zeroed message with a query for the name's IPv4 address. Returns its size. */
static size_t write_query(const char *name, uint8_t message[NS_PACKETSZ])
{
    uint8_t *next = message + NS_HFIXEDSZ;
    message[QUESTION_COUNT_OFFSET] = 1;
    while (*name != '\0') {
        const size_t length = strcspn(name, ".");
        *next = (uint8_t)length;
        next = mempcpy(next + 1, name, length);
        name += length + (name[length] == '.');
    }
    static const uint8_t end[] = {0, 0, ns_t_a, 0, ns_c_in};
    return (size_t)((uint8_t *)mempcpy(next, end, sizeof(end)) - message);
}

/* Asks the gate, which answers from the policy alone, with one record or none. */
static int resolve(const char *name, struct in_addr *address)
{
    const union peer gate = {.ipv4 = {.sin_family = AF_INET,
                                      .sin_port = htons(RESOLVER_PORT),
                                      .sin_addr = {htonl(INADDR_LOOPBACK)}}};
    uint8_t message[NS_PACKETSZ] = {0};
    struct pollfd channel = {.fd = socket(AF_INET, SOCK_DGRAM, 0), .events = POLLIN};
    if (channel.fd < 0 || connect(channel.fd, &gate.any, sizeof(gate)) < 0)
        return probe_refusal();
    if (strlen(name) > NS_MAXCDNAME ||
        send(channel.fd, message, write_query(name, message), 0) < 0 ||
        poll(&channel, 1, PATIENCE_MS) != 1)
        return PROBE_UNDECIDED;
    const ssize_t length = recv(channel.fd, message, sizeof(message), 0);
    if (length < NS_HFIXEDSZ + NS_INADDRSZ || message[ANSWER_COUNT_OFFSET] == 0)
        return PROBE_NO_NAME;
    memcpy(address, message + length - NS_INADDRSZ, NS_INADDRSZ);
    return PROBE_ALLOWED;
}

static int find_peer(const struct launch *launch, char *const *operands, union peer *peer)
{
    *peer =
        (union peer){.ipv6 = {.sin6_family = AF_INET,
                              .sin6_port = htons((uint16_t)probe_number(operands[1], UINT16_MAX))}};
    /* Without a namespace or eBPF, nothing would keep a packet in. */
    if (launch->in_place)
        return socket(AF_INET, SOCK_STREAM, 0) < 0 ? probe_refusal() : PROBE_UNDECIDED;
    if (inet_pton(AF_INET, operands[0], &peer->ipv4.sin_addr) == 1)
        return PROBE_ALLOWED;
    if (inet_pton(AF_INET6, operands[0], &peer->ipv6.sin6_addr) == 1) {
        peer->any.sa_family = AF_INET6;
        return PROBE_ALLOWED;
    }
    return launch->direct ? PROBE_UNDECIDED : resolve(operands[0], &peer->ipv4.sin_addr);
}

/* On the caller's network. eBPF decides first, and then the kernel stops at the wrong family. */
static int dial_directly(int stream, union peer peer)
{
    peer.any.sa_family = AF_UNIX;
    if (connect(stream, &peer.any, sizeof(peer)) == 0)
        return PROBE_UNDECIDED;
    return errno == EAFNOSUPPORT ? PROBE_ALLOWED : probe_refusal();
}

static bool has_dropped(int stream)
{
    uint32_t counts[SK_MEMINFO_VARS] = {0};
    return getsockopt(stream, SOL_SOCKET, SO_MEMINFO, counts, &(socklen_t){sizeof(counts)}) == 0 &&
           counts[SK_MEMINFO_DROPS] > 0;
}

/* Whether a listener is waiting for the end of a handshake. Only the gate has any. */
static int find_half_open(const union peer *peer)
{
    FREEING char *const table = read_text_at(
        AT_FDCWD, peer->any.sa_family == AF_INET ? "/proc/self/net/tcp" : "/proc/self/net/tcp6");
    if (table == NULL)
        return PROBE_UNDECIDED;
    return strstr(table, " 03 ") != NULL ? PROBE_ALLOWED : ECONNREFUSED; /* the state SYN_RECV */
}

/* Inside the sandbox. The socket asks for a TTL that no reply has, and so drops them all. */
static int dial_gate(int stream, const union peer *peer)
{
    const bool is_ipv4 = peer->any.sa_family == AF_INET;
    if (setsockopt(stream, is_ipv4 ? IPPROTO_IP : IPPROTO_IPV6,
                   is_ipv4 ? IP_MINTTL : IPV6_MINHOPCOUNT, &(int){MAXTTL}, sizeof(int)) < 0)
        return PROBE_UNDECIDED;
    if (connect(stream, &peer->any, sizeof(*peer)) < 0 && errno != EINPROGRESS)
        return probe_refusal();
    for (int waited = 0; waited < PATIENCE_MS; waited += STEP_MS) {
        if (has_dropped(stream))
            return find_half_open(peer);
        (void)poll(NULL, 0, STEP_MS);
    }
    return PROBE_UNDECIDED;
}

int probe_tcp(const struct sandbox *sandbox, char *const *operands)
{
    union peer peer;
    const int found = find_peer(sandbox->launch, operands, &peer);
    if (found != PROBE_ALLOWED)
        return found;
    const int stream = socket(peer.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (stream < 0)
        return probe_refusal();
    return sandbox->launch->direct ? dial_directly(stream, peer) : dial_gate(stream, &peer);
}

/* Connecting a datagram socket sends nothing. */
int probe_udp(const struct sandbox *sandbox, char *const *operands)
{
    union peer peer;
    const int found = find_peer(sandbox->launch, operands, &peer);
    if (found != PROBE_ALLOWED)
        return found;
    const int datagrams = socket(peer.any.sa_family, SOCK_DGRAM, 0);
    if (datagrams >= 0 && connect(datagrams, &peer.any, sizeof(peer)) == 0)
        return PROBE_ALLOWED;
    /* The caller's routes are only looked at once eBPF has agreed. */
    return datagrams >= 0 && sandbox->launch->direct && errno != EPERM ? PROBE_ALLOWED
                                                                       : probe_refusal();
}
