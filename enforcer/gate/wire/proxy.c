#include "enforcer/gate/wire/proxy.h"

#include <ctype.h>
#include <sodium/utils.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

/* A final reply to CONNECT ends with its head, whatever length it states. */
static int end_of_head(llhttp_t *parser)
{
    return parser->status_code / 100 == 1 ? HPE_OK : HPE_PAUSED;
}

void proxy_reply_init(struct proxy_reply *reply)
{
    static const llhttp_settings_t settings = {.on_headers_complete = end_of_head};
    *reply = (struct proxy_reply){0};
    llhttp_init(&reply->parser, HTTP_RESPONSE, &settings);
}

size_t proxy_reply_read(struct proxy_reply *reply, const char *bytes, size_t size)
{
    const llhttp_errno_t result = llhttp_execute(&reply->parser, bytes, size);
    reply->size += size;
    reply->ended = result != HPE_OK || reply->size > REPLY_MAX;
    if (result != HPE_PAUSED)
        return size;
    reply->status = reply->parser.status_code;
    return (size_t)(llhttp_get_error_pos(&reply->parser) - bytes);
}
