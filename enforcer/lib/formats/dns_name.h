/*
 * This module reads the name in a DNS question (RFC 1035). The gate's resolver, init and
 * `ambit learn` call it on a workload's or a server's bytes, and it makes no system call.
 */
#pragma once

#include "enforcer/lib/formats/cursor.h"

enum {
    DNS_HEADER_SIZE = 12, /* the question follows the header */
    DNS_WIRE_NAME_MAX = 255,
    DNS_TEXT_MAX = 1024
};

/*
 * Writes the name in lower case, with no trailing dot, and with `\DDD` for a byte that no host name
 * has. Returns false if it is malformed. A question comes first in its message, so a compression
 * pointer counts as malformed.
 */
bool dns_name_read(struct cursor *cursor, char name[DNS_TEXT_MAX]);
