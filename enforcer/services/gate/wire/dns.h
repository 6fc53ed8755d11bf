/*
 * This module reads a DNS query and writes its reply (RFC 1035). The gate calls it on hostile
 * bytes, without privilege.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "enforcer/lib/formats/dns_name.h"

enum {
    DNS_QUERY_MAX = 4096,
    DNS_REPLY_MAX = 512,
};

enum dns_code {
    DNS_NO_ERROR = 0,
    DNS_FORMAT_ERROR = 1,
    DNS_SERVER_FAILURE = 2,
    DNS_NO_SUCH_NAME = 3,
    DNS_NOT_IMPLEMENTED = 4,
};

struct dns_query {
    const uint8_t *message; /* the caller's bytes */
    size_t question_size;   /* 0 if there is a fault */
    enum dns_code fault;
    uint16_t type;
    bool wants_ipv4;
    bool wants_address; /* A, or what clients ask for beside it and can do without */
    /* Lower case, no trailing dot. A byte that no host name has is spelt `\DDD`. */
    char name[DNS_TEXT_MAX];
    bool is_host_name; /* not empty, and with no such byte */
};

/* Returns false if the message is no query at all, and so gets no reply. */
bool dns_read_query(const uint8_t *message, size_t size, struct dns_query *query);

/* Such as "SRV"; NULL for a rare type. */
const char *dns_type_name(uint16_t type);

/* `address` is in host byte order; 0 gives a reply with no record. Returns the size. */
size_t dns_write_reply(const struct dns_query *query, enum dns_code code, uint32_t address,
                       uint8_t reply[DNS_REPLY_MAX]);
