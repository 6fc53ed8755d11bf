/*
 * This module reads the two TLS messages that say which site a connection is for (RFC 8446, RFC
 * 6066). The gate and `ambit learn` call it on hostile bytes, and it makes no system call.
 */
#pragma once

#include "enforcer/lib/formats/cursor.h"

enum {
    HANDSHAKE_HEADER_SIZE = 4,
    HANDSHAKE_CLIENT_HELLO = 1,
    /* The header, version, random, and each of the four vectors at its longest. */
    CLIENT_HELLO_MAX = HANDSHAKE_HEADER_SIZE + 2 + 32 + 256 + 65537 + 256 + 65537,
    /* The header, version and random. */
    SERVER_HELLO_START = HANDSHAKE_HEADER_SIZE + 2 + 32,
};

struct client_hello {
    struct cursor name; /* within the message; empty if there is none */
    bool encrypted;     /* another hello, with another name, may be hidden inside */
};

/* `message` is one whole handshake message. Returns false if it can be read in no way, or in two.
 */
bool hello_read(struct cursor message, struct client_hello *hello);

/* Whether the server's first message is a HelloRetryRequest. */
bool hello_asks_retry(const uint8_t start[SERVER_HELLO_START]);
