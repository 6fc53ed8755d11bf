/*
 * A target is where a connection goes: a name, a wildcard, an address or a range, with its ports.
 */
#pragma once

#include "compiler/base/diagnostics.h"
#include "enforcer/lib/match/address.h"

enum {
    HTTP_PORT = 80,
    HTTPS_PORT = 443,
};

struct target {
    enum host_kind kind;
    const char *name; /* in normal form; empty for an address and for localhost */
    struct address address;
    uint32_t prefix;
    uint32_t port_low; /* 443 if neither a port nor a scheme was given */
    uint32_t port_high;
    bool has_port;
    uint32_t scheme;  /* PROTOCOL_TLS, PROTOCOL_HTTP or 0 */
    const char *path; /* what follows the host in a URL; else empty */
};

/* These return NULL, or what is wrong. */
const struct problem *target_parse(struct arena *arena, const char *text, struct target *target);
const struct problem *port_parse(struct arena *arena, const char *text, uint32_t *port);
/* Takes `PORT` or `LOW-HIGH`, and spoils `text`. */
const struct problem *ports_parse(struct arena *arena, char *text, struct target *target);
/* Gives the method in upper case. */
const struct problem *method_parse(struct arena *arena, const char *text, const char **method);

/* What `connect NAME:PORT` means, if it states no protocol. */
enum protocol protocol_of_port(uint32_t port);
/* The word for one of `tcp`, `tls`, `http` and `udp`; else NULL. */
const char *protocol_name(uint32_t protocol);

/* The target as a rule would spell it, without scheme and path. */
const char *target_format(struct arena *arena, const struct target *target);
const char *url_format(struct arena *arena, const char *name, uint32_t port, const char *path);

/* Whether all of a range lies in, or any of it meets, the range that `cidr` spells. */
bool range_within(const struct address *address, uint32_t prefix, const char *cidr);
bool range_meets(const struct address *address, uint32_t prefix, const char *cidr);
