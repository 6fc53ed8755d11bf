/*
 * This file is the inspector for TLS. Under `tls`, every ClientHello sent in the clear must name
 * the site. It runs in the gate, which has no privilege.
 *
 * A second hello comes if the server answers with a HelloRetryRequest. The client's bytes alone
 * cannot tell that from the encrypted handshake records of TLS 1.2, so its next handshake record
 * waits until the server's first message shows which it is.
 */
#include <stdlib.h>
#include <string.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/lib/formats/tls_hello.h"
#include "enforcer/services/gate/inspect/inspector.h"
#include "enforcer/services/gate/wire/buffer.h"

enum {
    RECORD_HEADER_SIZE = 5,
    RECORD_VERSION_MAJOR = 3,
};

enum record_type {
    RECORD_CHANGE_CIPHER = 20,
    RECORD_ALERT = 21,
    RECORD_HANDSHAKE = 22,
    RECORD_DATA = 23,
};

struct tls {
    struct inspector inspector;
    unsigned hellos;      /* that have passed */
    struct buffer hello;  /* the one being put together from its records */
    size_t hello_records; /* the size of those records, which are not yet cleared */

    uint8_t server_header[RECORD_HEADER_SIZE];
    size_t server_header_size;
    size_t server_record_left;
    uint8_t server_hello[SERVER_HELLO_START];
    size_t server_hello_size;
};

static bool refuse(struct tls *tls, enum cause cause)
{
    tls->inspector.refusal = cause;
    return false;
}

static bool is_record_type(uint8_t type)
{
    return type >= RECORD_CHANGE_CIPHER && type <= RECORD_DATA;
}

static bool check_hello(struct tls *tls)
{
    struct inspector *inspector = &tls->inspector;
    struct client_hello hello;
    if (!hello_read((struct cursor){.next = tls->hello.bytes, .left = tls->hello.size}, &hello))
        return refuse(tls, CAUSE_MALFORMED);
    if (hello.name.left != 0 && memchr(hello.name.next, ':', hello.name.left) != NULL)
        return refuse(tls, CAUSE_MALFORMED);
    if (!inspector_check_claim(inspector, (const char *)hello.name.next, hello.name.left))
        return false;
    if (hello.encrypted && !inspector->accepts_ech)
        return refuse(tls, CAUSE_ECH);
    /* The first hello decided which addresses the name may lead to, so a retry cannot add ECH. */
    if (hello.encrypted && tls->hellos > 0 && !inspector->saw_ech)
        return refuse(tls, CAUSE_MALFORMED);
    inspector->saw_ech |= hello.encrypted;
    return true;
}

/* Returns whether the hello is now whole, and has passed. */
static bool add_fragment(struct tls *tls, struct cursor fragment)
{
    if (fragment.left == 0)
        return refuse(tls, CAUSE_MALFORMED);
    if (!buffer_append(&tls->hello, fragment.next, fragment.left))
        return refuse(tls, CAUSE_EXHAUSTED);

    struct cursor header = {.next = tls->hello.bytes, .left = tls->hello.size};
    const uint32_t type = cursor_number(&header, 1);
    const size_t size = HANDSHAKE_HEADER_SIZE + cursor_number(&header, 3);
    if (type != HANDSHAKE_CLIENT_HELLO || size > CLIENT_HELLO_MAX)
        return refuse(tls, CAUSE_MALFORMED);
    if (tls->hello.size < size || !check_hello(tls))
        return false;

    buffer_free(&tls->hello);
    tls->hellos++;
    tls->inspector.awaits_server = tls->hellos == 1;
    tls->inspector.finished = tls->hellos == 2; /* a server may ask only once */
    return true;
}

/* Returns false if the next record must wait, or is refused. */
static bool take_record(struct tls *tls, struct cursor *stream, struct cursor *fragment)
{
    const uint8_t type = cursor_number(stream, 1);
    const bool may_pass_unread = tls->hellos == 1 && tls->hello_records == 0 &&
                                 is_record_type(type) && type != RECORD_HANDSHAKE;
    if (!may_pass_unread && tls->inspector.awaits_server)
        return false;
    if (!may_pass_unread && type != RECORD_HANDSHAKE)
        return refuse(tls, CAUSE_MALFORMED);
    const uint32_t version = cursor_number(stream, 2);
    if (!stream->failed && version >> 8 != RECORD_VERSION_MAJOR)
        return refuse(tls, CAUSE_MALFORMED);
    *fragment = cursor_vector(stream, 2);
    return !stream->failed;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): other inspectors change the bytes. */
static size_t examine(struct inspector *inspector, uint8_t *bytes, size_t size)
{
    struct tls *tls = (struct tls *)inspector;
    struct cursor stream = {.next = bytes, .left = size};
    cursor_take(&stream, tls->hello_records);
    size_t cleared = 0;
    while (stream.left > 0 && !inspector->finished && inspector->refusal == CAUSE_NONE) {
        const bool is_hello = *stream.next == RECORD_HANDSHAKE;
        struct cursor fragment;
        if (!take_record(tls, &stream, &fragment))
            break;
        if (!is_hello || add_fragment(tls, fragment))
            cleared = size - stream.left;
        tls->hello_records = size - stream.left - cleared;
    }
    return cleared;
}

static void stop_awaiting_server(struct tls *tls, bool expects_second_hello)
{
    tls->inspector.awaits_server = false;
    tls->inspector.finished = !expects_second_hello;
}

static void read_server_header(struct tls *tls, uint8_t byte)
{
    uint8_t *header = tls->server_header;
    header[tls->server_header_size++] = byte;
    if (!is_record_type(header[0])) {
        stop_awaiting_server(tls, false);
    } else if (tls->server_header_size == RECORD_HEADER_SIZE) {
        tls->server_record_left = (size_t)header[3] << 8 | header[4];
        tls->server_header_size = 0;
    }
}

static void read_server_content(struct tls *tls, uint8_t byte)
{
    tls->server_record_left--;
    if (tls->server_header[0] != RECORD_HANDSHAKE)
        return;
    tls->server_hello[tls->server_hello_size++] = byte;
    if (tls->server_hello_size == SERVER_HELLO_START)
        stop_awaiting_server(tls, hello_asks_retry(tls->server_hello));
}

static void read_server(struct inspector *inspector, const uint8_t *bytes, size_t size)
{
    struct tls *tls = (struct tls *)inspector;
    for (size_t i = 0; i < size && inspector->awaits_server; i++) {
        if (tls->server_record_left == 0)
            read_server_header(tls, bytes[i]);
        else
            read_server_content(tls, bytes[i]);
    }
}

static void destroy(struct inspector *inspector)
{
    buffer_free(&((struct tls *)inspector)->hello);
    free(inspector);
}

struct inspector *tls_inspector(const struct site *site)
{
    struct tls *tls = allocate(sizeof(*tls));
    tls->inspector = (struct inspector){.examine = examine,
                                        .read_server = read_server,
                                        .destroy = destroy,
                                        .site = site,
                                        .protocol = PROTOCOL_TLS};
    return &tls->inspector;
}
