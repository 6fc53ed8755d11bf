/* This file connects and accepts. The program at the far end has already chosen when to write. */
#include "enforcer/services/vm/link/dial.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/match/host.h"

static int without_delay(int connection)
{
    (void)setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return connection;
}

/* On the loopback a refusal has come by the time that `connect` returns. */
int dial(const struct address *address, uint16_t port)
{
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    const bool is_four = address_is_ipv4(address);
    memcpy(&four.sin_addr, address->bytes + sizeof(*address) - sizeof(four.sin_addr),
           sizeof(four.sin_addr));
    memcpy(&six.sin6_addr, address->bytes, sizeof(six.sin6_addr));
    const int connection =
        socket(is_four ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connection < 0)
        return -1;
    struct pollfd state = {connection, POLLOUT, 0};
    const int result = is_four ? connect(connection, (struct sockaddr *)&four, sizeof(four))
                               : connect(connection, (struct sockaddr *)&six, sizeof(six));
    if ((result == 0 || errno == EINPROGRESS) && poll(&state, 1, 0) >= 0 &&
        !(state.revents & POLLERR))
        return without_delay(connection);
    close(connection);
    return -1;
}

int accept_connection(int listener)
{
    const int connection = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (connection < 0 && errno != EAGAIN && errno != ECONNABORTED)
        fail("cannot accept a connection: %m");
    return connection < 0 ? -1 : without_delay(connection);
}
