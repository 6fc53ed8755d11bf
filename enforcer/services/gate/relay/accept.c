/*
 * This file finds out where each accepted client wanted to go, and opens its connection. It runs in
 * the gate, which has no privilege.
 */
#include "enforcer/services/gate/relay/accept.h"

#include <netinet/in.h>

#include "enforcer/services/gate/listener.h"
#include "enforcer/services/gate/relay/connection.h"

/* SO_ORIGINAL_DST and IP6T_SO_ORIGINAL_DST, whose headers clash with the C library's. */
enum {
    ORIGINAL_DESTINATION = 80
};

/* If this fails the port stays 0, which no rule allows. */
static struct site local_end(int client)
{
    struct site site = {.name = ""};
    struct sockaddr_storage end;
    socklen_t length = sizeof(end);
    if (getsockname(client, (struct sockaddr *)&end, &length) == 0)
        (void)address_from_socket((struct sockaddr *)&end, length, &site.address, &site.port);
    return site;
}

static void open_outbound(struct gate *gate, int client, struct site site)
{
    site.name = names_at(&gate->names, &site.address);
    connection_open_outbound(gate, client, &site);
}

static void on_steered(struct gate *gate, int client)
{
    open_outbound(gate, client, local_end(client));
}

static void on_redirected(struct gate *gate, int client)
{
    struct site site = local_end(client);
    const int level = address_is_ipv4(&site.address) ? IPPROTO_IP : IPPROTO_IPV6;
    struct sockaddr_storage original;
    socklen_t length = sizeof(original);
    if (getsockopt(client, level, ORIGINAL_DESTINATION, &original, &length) == 0)
        (void)address_from_socket((struct sockaddr *)&original, length, &site.address, &site.port);
    open_outbound(gate, client, site);
}

static void on_inbound(struct gate *gate, int client)
{
    struct site site = local_end(client);
    const uint32_t on_host = site.port;
    FOR_EACH(mapping, gate->ports)
        if (mapping->host == on_host)
            site.port = mapping->inside;
    connection_open_inbound(gate, client, &site);
}

void accept_steered(struct gate *gate, int socket)
{
    listener_start(gate, socket, on_steered);
}

void accept_redirected(struct gate *gate, int socket)
{
    listener_start(gate, socket, on_redirected);
}

void accept_inbound(struct gate *gate, int socket)
{
    listener_start(gate, socket, on_inbound);
}
