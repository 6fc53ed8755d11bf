/*
 * This module handles an upstream HTTP proxy's URL, the CONNECT request, and the reply (RFC 9110).
 * The gate calls it on hostile bytes, without privilege.
 */
#pragma once

#include "enforcer/services/gate/wire/authority.h"

enum {
    PROXY_CREDENTIALS_MAX = 3072,
    PROXY_REQUEST_MAX = 8192,
};

struct proxy {
    struct authority server;
    char label[HOST_TEXT_MAX + sizeof("[]:65535")];      /* its host and port, for messages */
    char credentials[PROXY_CREDENTIALS_MAX / 3 * 4 + 1]; /* in Base64, or empty */
};

/* Returns NULL, or what is wrong. That text never quotes the URL, which may hold a password. */
const char *proxy_read_url(const char *url, struct proxy *proxy);

/* `host` is a name or an address without brackets. Returns the size. */
size_t proxy_write_request(const struct proxy *proxy, const char *host, uint16_t port,
                           char request[PROXY_REQUEST_MAX]);

/* It starts zeroed. */
struct proxy_reply {
    char start[sizeof("HTTP/1.1 200")]; /* of the present head */
    size_t start_size;
    size_t line_size; /* without CR */
    size_t size;
    bool ended;
    int status; /* once ended; 0 if the reply is not HTTP */
};

/* Returns how many of the bytes belong to the reply. The rest come from the server behind it. */
size_t proxy_reply_read(struct proxy_reply *reply, const char *bytes, size_t size);

/* Says which proxy answered with which status, and what to do. The caller frees it. */
char *proxy_explain_status(const struct proxy *proxy, int status);
