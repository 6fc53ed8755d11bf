/*
 * This file finds the server's name in a ClientHello, and recognises a HelloRetryRequest. The gate
 * and `ambit learn` call it on hostile bytes, and it makes no system call.
 */
#include "enforcer/lib/formats/tls_hello.h"

#include <string.h>

enum {
    HANDSHAKE_SERVER_HELLO = 2,
    RANDOM_SIZE = 32,
    NAME_TYPE_HOST = 0,
};

enum extension_type {
    EXTENSION_SERVER_NAME = 0,
    EXTENSION_ENCRYPTED_HELLO = 0xfe0d,
    EXTENSION_ENCRYPTED_NAME = 0xffce, /* its forerunner */
};

/* Servers disagree on which of two names counts, so there must be exactly one. */
static bool read_server_name(struct cursor extension, struct client_hello *hello)
{
    if (hello->name.left != 0)
        return false;
    struct cursor list = cursor_vector(&extension, 2);
    const uint32_t type = cursor_number(&list, 1);
    hello->name = cursor_vector(&list, 2);
    return type == NAME_TYPE_HOST && hello->name.left != 0 && cursor_finished(&list) &&
           cursor_finished(&extension);
}

static bool read_extensions(struct cursor extensions, struct client_hello *hello)
{
    while (extensions.left > 0) {
        const uint32_t type = cursor_number(&extensions, 2);
        const struct cursor extension = cursor_vector(&extensions, 2);
        if (type == EXTENSION_SERVER_NAME && !read_server_name(extension, hello))
            return false;
        if (type == EXTENSION_ENCRYPTED_HELLO || type == EXTENSION_ENCRYPTED_NAME)
            hello->encrypted = true;
    }
    return !extensions.failed;
}

bool hello_read(struct cursor message, struct client_hello *hello)
{
    *hello = (struct client_hello){0};
    const uint32_t type = cursor_number(&message, 1);
    struct cursor body = cursor_vector(&message, 3);
    if (type != HANDSHAKE_CLIENT_HELLO || !cursor_finished(&message))
        return false;

    cursor_take(&body, 2 + RANDOM_SIZE); /* after the version */
    cursor_vector(&body, 1);             /* session id */
    cursor_vector(&body, 2);             /* cipher suites */
    cursor_vector(&body, 1);             /* compression methods */
    if (body.left > 0 && !read_extensions(cursor_vector(&body, 2), hello))
        return false;
    return cursor_finished(&body);
}

bool hello_asks_retry(const uint8_t start[SERVER_HELLO_START])
{
    /* SHA-256 of "HelloRetryRequest". */
    static const uint8_t retry_random[RANDOM_SIZE] = {
        0xcf, 0x21, 0xad, 0x74, 0xe5, 0x9a, 0x61, 0x11, 0xbe, 0x1d, 0x8c,
        0x02, 0x1e, 0x65, 0xb8, 0x91, 0xc2, 0xa2, 0x11, 0x16, 0x7a, 0xbb,
        0x8c, 0x5e, 0x07, 0x9e, 0x09, 0xe2, 0xc8, 0xa8, 0x33, 0x9c,
    };
    return start[0] == HANDSHAKE_SERVER_HELLO &&
           memcmp(start + SERVER_HELLO_START - RANDOM_SIZE, retry_random, RANDOM_SIZE) == 0;
}
