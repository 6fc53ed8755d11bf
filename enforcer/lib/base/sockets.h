/* Makes the sockets that the gate serves, inside the sandbox and on the host's loopback. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * A non-blocking socket on `port` of the loopback address, or of every address; a stream socket is
 * listening. Returns -1 with errno set.
 */
int socket_serving(int family, int type, bool everywhere, uint16_t port);

/* Whether errno says only that this kernel or namespace has IPv6 turned off. */
bool lacks_ipv6(int family);
