/*
 * Binds the gate's sockets. The core calls this inside the new network namespace, and services do
 * so without privilege.
 */
#include "enforcer/lib/base/sockets.h"

#include <errno.h>
#include <netinet/in.h>

#include "enforcer/lib/base/system.h"

static int bind_to(int socket, int family, bool everywhere, uint16_t port)
{
    const int yes = 1;
    const struct sockaddr_in v4 = {.sin_family = AF_INET,
                                   .sin_port = htons(port),
                                   .sin_addr = {htonl(everywhere ? INADDR_ANY : INADDR_LOOPBACK)}};
    const struct sockaddr_in6 v6 = {.sin6_family = AF_INET6,
                                    .sin6_port = htons(port),
                                    .sin6_addr = everywhere ? in6addr_any : in6addr_loopback};
    if (family == AF_INET)
        return bind(socket, (const struct sockaddr *)&v4, sizeof(v4));
    if (setsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, &yes, sizeof(yes)) < 0)
        return -1;
    return bind(socket, (const struct sockaddr *)&v6, sizeof(v6));
}

int socket_serving(int family, int type, bool everywhere, uint16_t port)
{
    const int is_stream = type == SOCK_STREAM;
    const int made = socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (made >= 0 &&
        setsockopt(made, SOL_SOCKET, SO_REUSEADDR, &is_stream, sizeof(is_stream)) == 0 &&
        bind_to(made, family, everywhere, port) == 0 &&
        (!is_stream || listen(made, SOMAXCONN) == 0))
        return made;
    close_owned(&made);
    return -1;
}

bool lacks_ipv6(int family)
{
    return family == AF_INET6 && (errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL);
}
