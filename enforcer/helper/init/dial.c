#include "enforcer/helper/init/dial.h"

#include <string.h>
#include <sys/xattr.h>

#include "enforcer/helper/init/caller.h"
#include "enforcer/match/host.h"

static enum protocol transport_of(pid_t caller, int socket)
{
    char name[32] = "";
    FREEING char *const path = format_text("/proc/%d/fd/%d", caller, socket);
    const ssize_t size = getxattr(path, "system.sockprotoname", name, sizeof(name) - 1);
    return size > 0 && strncmp(name, "UDP", 3) == 0 ? PROTOCOL_UDP : PROTOCOL_TCP;
}

bool dial_is_refused(const struct bundle *bundle, const struct seccomp_notif *call,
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
    refusal->protocol = transport_of(caller, (int)call->data.args[0]);
    const enum route route =
        match_dial(bundle, &refusal->address, port, refusal->protocol, &refusal->origin);
    refusal->cause = refusal->origin == ORIGIN_BASELINE ? CAUSE_NO_RULE : CAUSE_DENIED;
    return route == ROUTE_REFUSED;
}
