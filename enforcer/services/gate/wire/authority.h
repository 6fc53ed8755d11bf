/*
 * This module parses `host[:port]`, as a Host header, a URL or a TLS server name writes it. The
 * gate calls it on hostile bytes, without privilege.
 */
#pragma once

#include "enforcer/lib/bundle/rules.h"

enum {
    HOST_TEXT_MAX = 256
};

struct authority {
    char host[HOST_TEXT_MAX]; /* lower case, with no brackets and no trailing dot */
    uint16_t port;            /* 0 if none is given */
    bool is_address;
    struct address address;
};

/* Returns false for anything else, such as user information, an escape or white space. */
bool authority_read(const char *text, size_t size, struct authority *authority);
