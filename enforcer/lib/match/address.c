/* This file holds the tables of special address ranges, and the arithmetic on addresses. */
#include "enforcer/lib/match/address.h"

#include <arpa/inet.h>
#include <string.h>

static const struct {
    struct address_range range;
    enum address_class class;
} classes[] = {
    {IPV4_RANGE(0, 0, 0, 0, 32), ADDRESS_LOOPBACK},
    {IPV4_RANGE(127, 0, 0, 0, 8), ADDRESS_LOOPBACK},
    {{{{0}}, 127}, ADDRESS_LOOPBACK},           /* :: and ::1 */
    {IPV4_RANGE(0, 0, 0, 0, 8), ADDRESS_NEVER}, /* "this network" */
    {IPV4_RANGE(169, 254, 0, 0, 16), ADDRESS_NEVER},
    {IPV4_RANGE(224, 0, 0, 0, 4), ADDRESS_NEVER},
    {IPV4_RANGE(255, 255, 255, 255, 32), ADDRESS_NEVER},
    {{{{0xfe, 0x80}}, 10}, ADDRESS_NEVER},
    {{{{0xff}}, 8}, ADDRESS_NEVER},
    {IPV4_RANGE(10, 0, 0, 0, 8), ADDRESS_PRIVATE},
    {IPV4_RANGE(100, 64, 0, 0, 10), ADDRESS_PRIVATE},
    {IPV4_RANGE(172, 16, 0, 0, 12), ADDRESS_PRIVATE},
    {IPV4_RANGE(192, 168, 0, 0, 16), ADDRESS_PRIVATE},
    {{{{0xfc}}, 7}, ADDRESS_PRIVATE},
    {{{{0xfe, 0xc0}}, 10}, ADDRESS_PRIVATE}, /* site-local, which unique-local replaced */
};

static const struct address_range ipv4 = IPV4_RANGE(0, 0, 0, 0, 0);
static const struct address_range nat64 = {{{0, 0x64, 0xff, 0x9b}}, IPV4_PREFIX};

/* Where each standard form of IPv6 address keeps the four bytes of an IPv4 address. */
static const struct {
    struct address_range range;
    uint8_t offsets[4];
    uint8_t inversion;
} embeddings[] = {
    /* NAT64: the well-known prefix, then the local one at each length of RFC 6052. */
    {{{{0, 0x64, 0xff, 0x9b}}, 96}, {12, 13, 14, 15}, 0},
    {{{{0, 0x64, 0xff, 0x9b, 0, 1}}, 48}, {6, 7, 9, 10}, 0},
    {{{{0, 0x64, 0xff, 0x9b, 0, 1}}, 48}, {7, 9, 10, 11}, 0},
    {{{{0, 0x64, 0xff, 0x9b, 0, 1}}, 48}, {9, 10, 11, 12}, 0},
    {{{{0, 0x64, 0xff, 0x9b, 0, 1}}, 48}, {12, 13, 14, 15}, 0},
    {{{{0}}, 96}, {12, 13, 14, 15}, 0},                   /* IPv4-compatible */
    {{{{[8] = 0xff, 0xff}}, 96}, {12, 13, 14, 15}, 0},    /* IPv4-translated */
    {{{{0x20, 0x02}}, 16}, {2, 3, 4, 5}, 0},              /* 6to4 */
    {{{{0x20, 0x01, 0, 0}}, 32}, {4, 5, 6, 7}, 0},        /* Teredo's server */
    {{{{0x20, 0x01, 0, 0}}, 32}, {12, 13, 14, 15}, 0xff}, /* Teredo's client */
};

bool address_within(const struct address *address, const struct address *network, uint32_t prefix)
{
    const uint32_t whole = prefix / 8;
    const uint32_t rest = prefix % 8;
    if (prefix > ADDRESS_BITS || memcmp(address->bytes, network->bytes, whole) != 0)
        return false;
    return rest == 0 || (address->bytes[whole] ^ network->bytes[whole]) >> (8 - rest) == 0;
}

struct address address_from_ipv4(uint32_t number)
{
    struct address address = ipv4.address;
    const uint32_t wire = htonl(number);
    memcpy(address.bytes + IPV4_PREFIX / 8, &wire, sizeof(wire));
    return address;
}

uint32_t address_to_ipv4(const struct address *address)
{
    uint32_t wire = 0;
    memcpy(&wire, address->bytes + IPV4_PREFIX / 8, sizeof(wire));
    return ntohl(wire);
}

bool address_is_ipv4(const struct address *address)
{
    return address_within(address, &ipv4.address, ipv4.prefix);
}

/* ISATAP marks the interface's half of an address, under any prefix. */
static bool is_isatap(const struct address *address)
{
    const uint8_t *mark = address->bytes + 8;
    return (mark[0] & ~3) == 0 && mark[1] == 0 && mark[2] == 0x5e && mark[3] == 0xfe;
}

struct embedded_addresses address_embedded(const struct address *address)
{
    struct embedded_addresses found = {.count = 0};
    for (size_t i = 0; i < COUNT_OF(embeddings); i++) {
        if (!address_within(address, &embeddings[i].range.address, embeddings[i].range.prefix))
            continue;
        uint32_t number = 0;
        for (size_t byte = 0; byte < sizeof(number); byte++)
            number = number << 8 | (uint8_t)(address->bytes[embeddings[i].offsets[byte]] ^
                                             embeddings[i].inversion);
        /* Nothing is routed to 0.0.0.0/8: such bytes are padding, or those of ::1. */
        if (number >> 24 != 0)
            found.items[found.count++] = address_from_ipv4(number);
    }
    if (is_isatap(address))
        found.items[found.count++] = address_from_ipv4(address_to_ipv4(address));
    return found;
}

struct address address_reached(const struct address *address)
{
    if (address_within(address, &ipv4.address, ADDRESS_BITS))
        return address_from_ipv4(INADDR_LOOPBACK);
    if (address_within(address, &(struct address){{0}}, ADDRESS_BITS))
        return (struct address){{[15] = 1}};
    return *address;
}

bool address_from_socket(const struct sockaddr *socket, size_t length, struct address *address,
                         uint16_t *port)
{
    struct sockaddr_in four;
    struct sockaddr_in6 six;
    if (length < sizeof(four))
        return false;
    memcpy(&four, socket, sizeof(four));
    *port = ntohs(four.sin_port);
    if (four.sin_family == AF_INET) {
        *address = address_from_ipv4(ntohl(four.sin_addr.s_addr));
        return true;
    }

    /* The kernel accepts an IPv6 socket address that ends before its scope. */
    const size_t needed = offsetof(struct sockaddr_in6, sin6_scope_id);
    if (four.sin_family != AF_INET6 || length < needed)
        return false;
    memcpy(&six, socket, needed);
    memcpy(address->bytes, &six.sin6_addr, sizeof(address->bytes));
    return true;
}

static enum address_class listed_class(const struct address *address)
{
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (address_within(address, &classes[i].range.address, classes[i].range.prefix))
            return classes[i].class;
    return ADDRESS_PUBLIC;
}

enum address_class address_classify(const struct address *address)
{
    if (!address_within(address, &nat64.address, nat64.prefix))
        return listed_class(address);

    /* RFC 6052 keeps this prefix for global addresses, but a translator may not check. */
    const struct address inner = address_from_ipv4(address_to_ipv4(address));
    return listed_class(&inner) == ADDRESS_PUBLIC ? ADDRESS_PUBLIC : ADDRESS_NEVER;
}

const char *address_format(const struct address *address, char *out, size_t size)
{
    const char *written =
        address_is_ipv4(address)
            ? inet_ntop(AF_INET, address->bytes + IPV4_PREFIX / 8, out, (socklen_t)size)
            : inet_ntop(AF_INET6, address->bytes, out, (socklen_t)size);
    if (written == NULL && size > 0)
        out[0] = '\0';
    return out;
}
