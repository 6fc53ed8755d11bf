/* This file listens on the host's loopback, in both families, for each `listen` port. */
#include "enforcer/services/prepare/host_ports.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/sockets.h"
#include "enforcer/lib/bundle/rules.h"

/* Returns false with errno set. A port is served in both families or in neither. */
static bool listen_on_host(uint32_t port, int channel)
{
    CLOSING const int four = socket_serving(AF_INET, SOCK_STREAM, false, (uint16_t)port);
    CLOSING const int six =
        four < 0 ? -1 : socket_serving(AF_INET6, SOCK_STREAM, false, (uint16_t)port);
    if (four < 0 || (six < 0 && !lacks_ipv6(AF_INET6)))
        return false;
    channel_send(channel, MESSAGE_SOCKET, SOCKET_INBOUND, four);
    if (six >= 0)
        channel_send(channel, MESSAGE_SOCKET, SOCKET_INBOUND, six);
    return true;
}

static _Noreturn void refuse(const struct policy *policy, const struct listen_rule *rule,
                             uint32_t port)
{
    const int error = errno;
    FREEING char *const other = format_text(
        "end what listens there, or choose another port with --port %u=PORT", rule->port);
    errno = error;
    fail_rule(policy, rule->origin, "cannot listen on port %u of the host's loopback: %m; %s", port,
              error == EACCES ? "choose a port above 1023" : other);
}

/*
 * The ports that `--port` names come first. They are the ones of their range that the launcher
 * cares for, so the rest of that range may belong to another run of the same policy.
 */
void host_ports_open(const struct launch *launch, int channel)
{
    const struct policy *policy = &launch->bundle.policy;
    const port_mapping_list mappings = port_mappings(launch);
    struct range {
        bool is_moved;
        uint32_t busy;
        uint32_t first_busy;
    };
    FREEING struct range *const ranges = allocate(policy->origins.count * sizeof(*ranges));
    FOR_EACH(rule, policy->listens) {
        const struct port_mapping *mapping = port_mapping_of(&mappings, rule->port);
        if (mapping != NULL && !listen_on_host(mapping->host, channel))
            refuse(policy, rule, mapping->host);
        ranges[rule->origin].is_moved |= mapping != NULL;
    }
    FOR_EACH(rule, policy->listens) {
        struct range *range = &ranges[rule->origin];
        if (!launch->gated || port_mapping_of(&mappings, rule->port) != NULL ||
            listen_on_host(rule->port, channel))
            continue;
        if (errno != EADDRINUSE || !range->is_moved)
            refuse(policy, rule, rule->port);
        if (range->busy++ == 0)
            range->first_busy = rule->port;
    }
    char cited[512];
    for (origin_id origin = 0; origin < policy->origins.count; origin++)
        if (ranges[origin].busy > 0)
            notice("%s: the host is using %u of these ports, from %u on, so those do not lead into "
                   "this run",
                   policy_cite(policy, origin, cited, sizeof(cited)), ranges[origin].busy,
                   ranges[origin].first_busy);
    free(mappings.items);
}
