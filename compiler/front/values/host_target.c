/* This file parses and formats hosts, address ranges, ports and URLs. */
#include "compiler/front/values/host_target.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "compiler/base/text.h"
#include "compiler/front/values/host_name.h"
#include "enforcer/lib/match/host.h"

#define DIGITS "0123456789"

static bool read_decimal(const char *text, uint32_t most, uint32_t *value)
{
    const size_t length = strspn(text, DIGITS);
    if (length == 0 || length > strlen("65535") || text[length] != '\0' ||
        (text[0] == '0' && length > 1))
        return false;
    *value = (uint32_t)strtoul(text, NULL, 10);
    return *value <= most;
}

const struct problem *port_parse(struct arena *arena, const char *text, uint32_t *port)
{
    if (read_decimal(text, UINT16_MAX, port) && *port > 0)
        return NULL;
    return problem_new(arena, "a port is a number from 1 to 65535", "`%s` is not a port", text);
}

const struct problem *method_parse(struct arena *arena, const char *text, const char **method)
{
    enum {
        LONGEST = 20
    };
    const char *upper = upper_case(arena, text);
    *method = upper;
    const size_t length = strspn(upper, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-");
    if (strcmp(upper, "*") == 0 || (length > 0 && length <= LONGEST && upper[length] == '\0'))
        return NULL;
    return problem_new(arena, "write a method such as GET or POST, or `*` for all",
                       "`%s` is not an HTTP method", text);
}

enum protocol protocol_of_port(uint32_t port)
{
    if (port == HTTPS_PORT)
        return PROTOCOL_TLS;
    return port == HTTP_PORT ? PROTOCOL_HTTP : PROTOCOL_TCP;
}

const char *protocol_name(uint32_t protocol)
{
    static const char *const names[] = {[PROTOCOL_TCP] = "tcp",
                                        [PROTOCOL_TLS] = "tls",
                                        [PROTOCOL_HTTP] = "http",
                                        [PROTOCOL_UDP] = "udp",
                                        [PROTOCOL_ECH] = "ech"};
    return protocol < COUNT_OF(names) ? names[protocol] : NULL;
}

/* Ends `text` at the first `separator`, and returns what followed it; or NULL. */
static char *split(char *text, char separator)
{
    char *found = strchr(text, separator);
    if (found == NULL)
        return NULL;
    *found = '\0';
    return found + 1;
}

const struct problem *ports_parse(struct arena *arena, char *text, struct target *target)
{
    if (strcmp(text, "*") == 0)
        return problem_new(arena, "every port is `1-65535`", "a port cannot be a wildcard");
    const char *high = split(text, '-');
    const struct problem *problem = port_parse(arena, text, &target->port_low);
    if (problem == NULL)
        problem = port_parse(arena, high != NULL ? high : text, &target->port_high);
    if (problem == NULL && target->port_low > target->port_high)
        return problem_new(arena, "put the lower port first", "the range of ports is empty");
    target->has_port = true;
    return problem;
}

static bool read_address(const char *text, struct address *address)
{
    *address = (struct address){.bytes = {[10] = 0xff, [11] = 0xff}};
    if (strchr(text, ':') != NULL)
        return inet_pton(AF_INET6, text, address->bytes) == 1;
    return inet_pton(AF_INET, text, address->bytes + IPV4_PREFIX / 8) == 1;
}

static struct address masked(struct address address, uint32_t prefix)
{
    for (uint32_t bit = prefix; bit < ADDRESS_BITS; bit++)
        address.bytes[bit / 8] &= (uint8_t) ~(0x80U >> bit % 8);
    return address;
}

static uint32_t read_constant_range(const char *cidr, struct address *address)
{
    char text[INET6_ADDRSTRLEN] = {0};
    const size_t length = strcspn(cidr, "/");
    memcpy(text, cidr, length);
    (void)read_address(text, address);
    return (uint32_t)strtoul(cidr + length + 1, NULL, 10) + (strchr(cidr, ':') ? 0 : IPV4_PREFIX);
}

bool range_meets(const struct address *address, uint32_t prefix, const char *cidr)
{
    struct address other;
    const uint32_t other_prefix = read_constant_range(cidr, &other);
    return address_is_ipv4(address) == address_is_ipv4(&other) &&
           address_within(address, &other, MIN(prefix, other_prefix));
}

bool range_within(const struct address *address, uint32_t prefix, const char *cidr)
{
    struct address other;
    return prefix >= read_constant_range(cidr, &other) && range_meets(address, prefix, cidr);
}

static const struct problem *read_range(struct arena *arena, const char *host, const char *bits,
                                        struct target *target)
{
    const uint32_t start = strchr(host, ':') != NULL ? 0 : IPV4_PREFIX;
    uint32_t prefix = ADDRESS_BITS - start;
    if (bits != NULL && !read_decimal(bits, prefix, &prefix))
        return problem_new(arena, NULL, "`/%s` is not a prefix length from 0 to %u", bits,
                           ADDRESS_BITS - start);
    target->kind = HOST_ADDRESS;
    target->prefix = start + prefix;

    const struct address typed = target->address;
    target->address = masked(typed, target->prefix);
    if (memcmp(&typed, &target->address, sizeof(typed)) != 0)
        return problem_new(arena,
                           arena_format(arena, "write `%s` for the range, or leave out `/%s`",
                                        target_format(arena, target), bits),
                           "`%s/%s` is ambiguous: it has bits set beyond its prefix", host, bits);
    if (range_within(&typed, target->prefix, "127.0.0.1/32") ||
        range_within(&typed, target->prefix, "::1/128")) {
        target->kind = HOST_LOCALHOST;
        target->address = (struct address){0};
        target->prefix = 0;
    }
    return NULL;
}

static const struct problem *read_host(struct arena *arena, char *host, struct target *target)
{
    const char *bits = split(host, '/');
    if (read_address(host, &target->address))
        return read_range(arena, host, bits, target);
    target->address = (struct address){0};
    if (strchr(host, ':') != NULL)
        return problem_new(arena, NULL, "`%s` is not an IPv6 address", host);
    if (strcmp(host, "*") == 0 && bits == NULL) {
        target->kind = HOST_WILDCARD;
        return NULL;
    }

    target->kind = has_prefix(host, "*.") ? HOST_WILDCARD : HOST_NAME;
    const struct problem *problem =
        host_name_parse(arena, target->kind == HOST_WILDCARD ? host + 2 : host, &target->name);
    if (problem == NULL && bits != NULL)
        return problem_new(arena, "`connect` grants a whole host, and `request` takes a URL",
                           "a path cannot follow the host name");
    if (problem == NULL && target->kind == HOST_NAME && strcmp(target->name, "localhost") == 0) {
        target->kind = HOST_LOCALHOST;
        target->name = "";
    }
    return problem;
}

/* Takes the scheme off the front of `*text` and the path off its end. */
static const struct problem *read_url(struct arena *arena, char **text, struct target *target)
{
    char *host = strstr(*text, "://");
    if (host == NULL)
        return NULL;
    *host = '\0';
    host += strlen("://");
    if (strcasecmp(*text, "https") != 0 && strcasecmp(*text, "http") != 0)
        return problem_new(arena, "write HOST:PORT", "the scheme `%s` is not known", *text);

    const bool secure = strcasecmp(*text, "https") == 0;
    target->scheme = secure ? PROTOCOL_TLS : PROTOCOL_HTTP;
    target->port_low = target->port_high = secure ? HTTPS_PORT : HTTP_PORT;
    target->has_port = true;
    target->path = host + strcspn(host, "/?#");
    *text = arena_copy(arena, host, strcspn(host, "/?#"));
    if (*target->path == '?' || *target->path == '#')
        target->path = arena_format(arena, "/%s", target->path);
    return NULL;
}

/* Leaves `HOST` or `ADDRESS/BITS` in `text`, without brackets, and points at the ports. */
static const struct problem *split_ports(struct arena *arena, char *text, char **ports)
{
    const char *hint = "write `[ADDRESS]:PORT` or `[ADDRESS/BITS]:PORT`";
    char *after = text;
    if (text[0] == '[') {
        after = strchr(text, ']');
        if (after == NULL || strchr(":/", after[1]) == NULL ||
            memchr(text, ':', (size_t)(after - text)) == NULL)
            return problem_new(arena, hint, "brackets go around an IPv6 address");
        memmove(after, after + 1, strlen(after));
        memmove(text, text + 1, strlen(text));
        after--;
    } else if (strchr(text, ':') != strrchr(text, ':')) {
        after = strchr(text, '/');
        if (after == NULL)
            return problem_new(arena, hint, "`%s` is ambiguous: its end could be a port", text);
    }
    *ports = split(after, ':');
    return NULL;
}

const struct problem *target_parse(struct arena *arena, const char *text, struct target *target)
{
    *target =
        (struct target){.name = "", .path = "", .port_low = HTTPS_PORT, .port_high = HTTPS_PORT};
    char *host = arena_copy(arena, text, strlen(text));
    char *ports = NULL;
    const struct problem *problem = read_url(arena, &host, target);
    if (problem == NULL && strchr(host, '@') != NULL)
        return problem_new(arena, "write the host alone: it is the part after the `@`",
                           "a target cannot hold a user name");
    if (problem == NULL)
        problem = split_ports(arena, host, &ports);
    if (problem == NULL && ports != NULL)
        problem = ports_parse(arena, ports, target);
    return problem != NULL ? problem : read_host(arena, host, target);
}

static const char *format_host(struct arena *arena, const struct target *target)
{
    if (target->kind == HOST_LOCALHOST)
        return "localhost";
    if (target->kind != HOST_ADDRESS)
        return arena_format(arena, "%s%s", host_wildcard_prefix(target->kind, target->name),
                            target->name);

    char buffer[INET6_ADDRSTRLEN];
    const bool ipv4 = address_is_ipv4(&target->address);
    const char *bits = target->prefix == ADDRESS_BITS
                           ? ""
                           : arena_format(arena, "/%u", target->prefix - (ipv4 ? IPV4_PREFIX : 0));
    return arena_format(arena, "%s%s%s%s", ipv4 ? "" : "[",
                        address_format(&target->address, buffer, sizeof(buffer)), bits,
                        ipv4 ? "" : "]");
}

const char *target_format(struct arena *arena, const struct target *target)
{
    const char *host = format_host(arena, target);
    if (!target->has_port)
        return host;
    if (target->port_low == target->port_high)
        return arena_format(arena, "%s:%u", host, target->port_low);
    return arena_format(arena, "%s:%u-%u", host, target->port_low, target->port_high);
}

const char *url_format(struct arena *arena, const char *name, uint32_t port, const char *path)
{
    return port == HTTPS_PORT ? arena_format(arena, "https://%s%s", name, path)
                              : arena_format(arena, "https://%s:%u%s", name, port, path);
}
