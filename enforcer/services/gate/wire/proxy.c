/*
 * This file parses a proxy's URL, writes CONNECT, and reads the reply. The gate calls it on hostile
 * bytes, without privilege.
 */
#include "enforcer/services/gate/wire/proxy.h"

#include <ctype.h>
#include <sodium/utils.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/services/gate/wire/response.h"

enum {
    DEFAULT_PORT = 80,
    REPLY_MAX = 64 << 10,
};

static const char *read_credentials(const char *text, const char *end, struct proxy *proxy)
{
    unsigned char plain[PROXY_CREDENTIALS_MAX];
    size_t size = 0;
    const bool has_password = memchr(text, ':', (size_t)(end - text)) != NULL;
    while (text < end) {
        if (size == sizeof(plain) - 1)
            return "its user name and password are too long";
        if (*text != '%') {
            plain[size++] = (unsigned char)*text++;
            continue;
        }
        if (end - text < 3 || !isxdigit((unsigned char)text[1]) ||
            !isxdigit((unsigned char)text[2]))
            return "a `%` in its user name or password must be written `%25`";
        plain[size++] = (unsigned char)strtoul((char[]){text[1], text[2], '\0'}, NULL, 16);
        text += 3;
    }
    if (!has_password)
        plain[size++] = ':';
    sodium_bin2base64(proxy->credentials, sizeof(proxy->credentials), plain, size,
                      sodium_base64_VARIANT_ORIGINAL);
    return NULL;
}

const char *proxy_read_url(const char *url, struct proxy *proxy)
{
    static const char scheme[] = "http://";
    *proxy = (struct proxy){0};
    if (strncasecmp(url, scheme, strlen(scheme)) == 0)
        url += strlen(scheme);
    else if (strstr(url, "://") != NULL)
        return "only http:// proxies are supported";

    const char *at = strrchr(url, '@');
    const char *host = at != NULL ? at + 1 : url;
    const size_t size = strcspn(host, "/");
    if (!authority_read(host, size, &proxy->server) || strlen(host + size) > 1)
        return "it must look like http://[USER:PASSWORD@]HOST[:PORT]";
    if (proxy->server.port == 0)
        proxy->server.port = DEFAULT_PORT;
    (void)snprintf(proxy->label, sizeof(proxy->label), *host == '[' ? "[%s]:%u" : "%s:%u",
                   proxy->server.host, proxy->server.port);
    return at != NULL ? read_credentials(url, at, proxy) : NULL;
}

size_t proxy_write_request(const struct proxy *proxy, const char *host, uint16_t port,
                           char request[PROXY_REQUEST_MAX])
{
    char target[HOST_TEXT_MAX + sizeof("[]:65535")];
    const bool bracketed = strchr(host, ':') != NULL;
    (void)snprintf(target, sizeof(target), bracketed ? "[%s]:%u" : "%s:%u", host, port);
    const bool logs_in = proxy->credentials[0] != '\0';
    return (size_t)snprintf(
        request, PROXY_REQUEST_MAX, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s%s%s\r\n", target, target,
        logs_in ? "Proxy-Authorization: Basic " : "", proxy->credentials, logs_in ? "\r\n" : "");
}

/* A final reply to CONNECT ends with its head, and no field in it matters (RFC 9110, 9.3.6). */
static void take_reply_byte(struct proxy_reply *reply, char byte)
{
    if (reply->start_size < sizeof(reply->start))
        reply->start[reply->start_size++] = byte;
    const bool ends_head = byte == '\n' && reply->line_size == 0;
    reply->line_size = byte == '\n' ? 0 : reply->line_size + (byte != '\r');
    const int status = response_status((struct span){reply->start, reply->start_size});
    if (++reply->size > REPLY_MAX || (status == 0 && reply->start_size == sizeof(reply->start))) {
        reply->ended = true;
    } else if (ends_head && status < HTTP_STATUS_OK) {
        reply->start_size = 0;
    } else if (ends_head) {
        reply->ended = true;
        reply->status = status;
    }
}

size_t proxy_reply_read(struct proxy_reply *reply, const char *bytes, size_t size)
{
    size_t used = 0;
    while (used < size && !reply->ended)
        take_reply_byte(reply, bytes[used++]);
    return used;
}

static const char *meaning_of(const struct proxy *proxy, int status)
{
    if (status == HTTP_STATUS_PROXY_AUTHENTICATION_REQUIRED && proxy->credentials[0] == '\0')
        return "it wants a login; give one as --proxy http://USER:PASSWORD@HOST:PORT";
    if (status == HTTP_STATUS_PROXY_AUTHENTICATION_REQUIRED || status == HTTP_STATUS_UNAUTHORIZED)
        return "it did not accept the login; check the user and password of --proxy, and that "
               "the proxy takes Basic authentication";
    if (status >= HTTP_STATUS_INTERNAL_SERVER_ERROR && status != HTTP_STATUS_NOT_IMPLEMENTED)
        return "it failed, or could not reach the server; check the name and the port from there";
    return "it gives no tunnel to that host and port; have its operator allow one";
}

char *proxy_explain_status(const struct proxy *proxy, int status)
{
    return format_text("the proxy %s answered %d: %s", proxy->label, status,
                       meaning_of(proxy, status));
}
