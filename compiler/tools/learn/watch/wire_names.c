/* This file reads host names from DNS replies, TLS hellos and HTTP requests. */
#include "compiler/tools/learn/watch/wire_names.h"

#include <resolv.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/base/text.h"
#include "enforcer/lib/formats/dns_name.h"
#include "enforcer/lib/formats/tls_hello.h"
#include "enforcer/lib/match/address.h"

enum {
    DNS_IS_REPLY = 0x8000,
    TLS_HANDSHAKE = 22,
    HTTP_PORT = 80
};

static void skip_name(struct cursor *cursor)
{
    const int size = dn_skipname(cursor->next, cursor->next + cursor->left);
    cursor_take(cursor, size < 0 ? SIZE_MAX : (size_t)size);
}

void wire_read_answers(struct record *record, const uint8_t *bytes, size_t size)
{
    struct cursor reply = {bytes, size, false};
    cursor_take(&reply, NS_INT16SZ);
    const uint32_t flags = cursor_number(&reply, NS_INT16SZ);
    const uint32_t questions = cursor_number(&reply, NS_INT16SZ);
    uint32_t answers = cursor_number(&reply, NS_INT16SZ);
    cursor_take(&reply, 2 * NS_INT16SZ);
    char asked[DNS_TEXT_MAX];
    if (!dns_name_read(&reply, asked))
        return;
    cursor_take(&reply, NS_QFIXEDSZ);

    for (; (flags & DNS_IS_REPLY) && questions == 1 && answers > 0 && !reply.failed; answers--) {
        skip_name(&reply); /* the owner, which may be an alias of the name asked for */
        const uint32_t type = cursor_number(&reply, NS_INT16SZ);
        cursor_take(&reply, NS_INT16SZ + NS_INT32SZ); /* class and lifetime */
        struct cursor data = cursor_vector(&reply, NS_INT16SZ);
        struct address address;
        if (type == ns_t_a && data.left == NS_INADDRSZ)
            address = address_from_ipv4(cursor_number(&data, NS_INADDRSZ));
        else if (type == ns_t_aaaa && data.left == NS_IN6ADDRSZ)
            memcpy(address.bytes, data.next, NS_IN6ADDRSZ);
        else
            continue;
        *APPEND(record->arena, record->answers) =
            (struct dns_answer){arena_copy(record->arena, asked, strlen(asked)), address};
    }
}

static bool read_hello(struct arena *arena, struct connection *connection, struct cursor bytes)
{
    cursor_take(&bytes, 3); /* type and version */
    const struct cursor message = cursor_vector(&bytes, 2);
    struct client_hello hello;
    if (!bytes.failed && hello_read(message, &hello) && hello.name.left > 0) {
        connection->protocol = PROTOCOL_TLS;
        connection->claim =
            lower_case(arena, arena_copy(arena, (const char *)hello.name.next, hello.name.left));
    }
    return !bytes.failed;
}

/* Takes the name of `NAME[:PORT]`, and returns the port. */
static uint16_t claim_authority(struct arena *arena, struct connection *connection,
                                const char *text)
{
    const size_t length = strcspn(text, ":/ \t\r");
    connection->claim = arena_copy(arena, text, length);
    return text[length] == ':' ? (uint16_t)strtoul(text + length + 1, NULL, 10) : HTTP_PORT;
}

static bool read_request(struct arena *arena, struct connection *connection, const char *text)
{
    const char *target = text + strspn(text, "abcdefghijklmnopqrstuvwxyz");
    const char *version = strstr(text, " http/1.");
    if (*target != ' ' || version == NULL || version > text + strcspn(text, "\n"))
        return true;
    const char *host = strstr(text, "\r\nhost:");
    if (strstr(text, "\r\n\r\n") == NULL)
        return false;
    if (has_prefix(text, "connect ")) {
        connection->proxied_port = claim_authority(arena, connection, target + 1);
        connection->protocol = 0; /* what goes through the tunnel is not seen */
    } else if (has_prefix(target, " http://")) {
        connection->proxied_port = claim_authority(arena, connection, target + strlen(" http://"));
        connection->protocol = PROTOCOL_HTTP;
    } else if (host != NULL) {
        host += strlen("\r\nhost:");
        claim_authority(arena, connection, host + strspn(host, " \t"));
        connection->protocol = PROTOCOL_HTTP;
    }
    return true;
}

bool wire_read_opening(struct arena *arena, struct connection *connection, const uint8_t *bytes,
                       size_t size)
{
    connection->protocol = PROTOCOL_TCP;
    if (size > 0 && bytes[0] == TLS_HANDSHAKE)
        return read_hello(arena, connection, (struct cursor){bytes, size, false});
    const char *text = arena_copy(arena, (const char *)bytes, size);
    return read_request(arena, connection, lower_case(arena, text));
}
