/*
 * This module converts, compares, classifies and formats addresses. The services and the compiler
 * call it; it makes no system call, and needs no rights.
 */
#pragma once

#include <sys/socket.h>

#include "enforcer/lib/bundle/rules.h"

enum {
    ADDRESS_BITS = 128,
    IPV4_PREFIX = 96,  /* the bits before an IPv4 address */
    RESOLVER_PORT = 53 /* of the gate, on 127.0.0.1 inside */
};

struct address_range {
    struct address address;
    uint32_t prefix;
};

#define IPV4_RANGE(a, b, c, d, length)                                                             \
    {                                                                                              \
        {{[10] = 0xff, 0xff, a, b, c, d}}, IPV4_PREFIX + (length)                                  \
    }

/* Whether the first `prefix` bits are the same. */
bool address_within(const struct address *address, const struct address *network, uint32_t prefix);

/* The number is in host byte order. */
struct address address_from_ipv4(uint32_t number);
uint32_t address_to_ipv4(const struct address *address);

enum {
    EMBEDDED_MAX = 5
};

struct embedded_addresses {
    size_t count;
    struct address items[EMBEDDED_MAX];
};

/* The IPv4 addresses to which a translator or a tunnel may carry what is sent to this address. */
struct embedded_addresses address_embedded(const struct address *address);

/* Where dialling leads: 127.0.0.1 for 0.0.0.0, ::1 for ::, else the address itself. */
struct address address_reached(const struct address *address);

enum address_class {
    ADDRESS_PUBLIC,
    ADDRESS_PRIVATE,  /* RFC 1918, CGNAT, unique-local */
    ADDRESS_LOOPBACK, /* the unspecified addresses too, since dialling them reaches loopback */
    ADDRESS_NEVER,    /* link-local, multicast, broadcast: no name may lead here */
};

/* Returns false for a family other than AF_INET and AF_INET6, or a length that is too short. */
bool address_from_socket(const struct sockaddr *socket, size_t length, struct address *address,
                         uint16_t *port);
enum address_class address_classify(const struct address *address);
bool address_is_ipv4(const struct address *address);
/* Writes an IPv4 address in dotted form, else IPv6 without brackets. Returns `out`. */
const char *address_format(const struct address *address, char *out, size_t size);
