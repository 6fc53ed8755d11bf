/*
 * This file reads the address of a stopped `connect`, or the name of a DNS query, and reports a
 * refusal. Init calls it with the workload's user and no capability.
 */
#include "enforcer/services/init/connect_watch.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "enforcer/lib/formats/dns_name.h"
#include "enforcer/lib/host/caller.h"
#include "enforcer/lib/match/host.h"
#include "enforcer/services/common/packet.h"

bool connect_is_watched(const struct launch *launch)
{
    return !launch->ebpf && launch->bundle.seccomp_watch_connect.count > 0;
}

/* gVisor does not tell, so there UDP is only assumed of a lookup that no gate will hear. */
static enum protocol transport_of(const struct bundle *bundle, pid_t caller, int socket,
                                  uint16_t port)
{
    if (policy_setting(&bundle->policy, SETTING_GVISOR) != NULL)
        return port == RESOLVER_PORT && !policy_has_network(&bundle->policy) ? PROTOCOL_UDP
                                                                             : PROTOCOL_TCP;
    char name[32] = "";
    FREEING char *const path = format_text("/proc/%d/fd/%d", caller, socket);
    const ssize_t size = getxattr(path, "system.sockprotoname", name, sizeof(name) - 1);
    return size > 0 && strncmp(name, "UDP", 3) == 0 ? PROTOCOL_UDP : PROTOCOL_TCP;
}

static bool is_refused(const struct bundle *bundle, const struct seccomp_notif *call,
                       struct event *refusal)
{
    const pid_t caller = (pid_t)call->pid;
    const socklen_t length = (socklen_t)call->data.args[2];
    struct sockaddr_storage peer = {0};
    uint16_t port = 0;
    *refusal = (struct event){.kind = EVENT_CONNECT, .pid = caller};
    if (length > sizeof(peer) || !caller_read(caller, call->data.args[1], &peer, length) ||
        !address_from_socket((const struct sockaddr *)&peer, length, &refusal->address, &port))
        return false;

    refusal->port = port;
    refusal->protocol = transport_of(bundle, caller, (int)call->data.args[0], port);
    const enum route route =
        match_dial(bundle, &refusal->address, port, refusal->protocol, &refusal->origin);
    refusal->cause = refusal->origin == ORIGIN_BASELINE ? CAUSE_NO_RULE : CAUSE_DENIED;
    return route == ROUTE_REFUSED;
}

/* The name in the first of the messages given to `sendmmsg`, as the C library sends its queries. */
static const char *read_query(const struct seccomp_notif *call, char name[DNS_TEXT_MAX])
{
    const pid_t caller = (pid_t)call->pid;
    struct msghdr header;
    struct iovec part;
    if (!caller_read(caller, call->data.args[1], &header, sizeof(header)) ||
        !caller_read(caller, (uintptr_t)header.msg_iov, &part, sizeof(part)))
        return NULL;
    uint8_t bytes[DNS_HEADER_SIZE + DNS_WIRE_NAME_MAX];
    const size_t size = part.iov_len < sizeof(bytes) ? part.iov_len : sizeof(bytes);
    if (!caller_read(caller, (uintptr_t)part.iov_base, bytes, size))
        return NULL;
    struct cursor query = {.next = bytes, .left = size};
    cursor_take(&query, DNS_HEADER_SIZE);
    return dns_name_read(&query, name) && name[0] != '\0' ? name : NULL;
}

static void report_lookup(const struct sandbox *sandbox, pid_t caller, const char *name)
{
    const struct event event = {.kind = EVENT_LOOKUP, .cause = CAUSE_NO_RULE, .pid = caller};
    if (name != NULL)
        packet_report(sandbox->events, event, name, "");
}

int connect_answer(struct resolver_client *resolver_client, const struct sandbox *sandbox,
                   const struct seccomp_notif *call)
{
    const struct launch *launch = sandbox->launch;
    const struct resolver_client current = {(pid_t)call->pid, (int)call->data.args[0]};
    struct event event;
    if (call->data.nr == SYS_sendmmsg) {
        char name[DNS_TEXT_MAX];
        if (resolver_client->pid == current.pid && resolver_client->socket == current.socket)
            report_lookup(sandbox, current.pid, read_query(call, name));
        *resolver_client = (struct resolver_client){0};
    } else if (is_refused(&launch->bundle, call, &event)) {
        packet_report(sandbox->events, event, "", "");
        return launch->gated ? EPERM : 0;
    } else if (!launch->gated && event.port == RESOLVER_PORT && event.protocol == PROTOCOL_UDP) {
        *resolver_client = current;
        report_lookup(sandbox, current.pid, "");
    }
    return 0;
}
