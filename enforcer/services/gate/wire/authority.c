/* This file parses a host and its port. The gate calls it on hostile bytes, without privilege. */
#include "enforcer/services/gate/wire/authority.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

static bool read_port(const char *text, const char *end, uint16_t *port)
{
    if (text == end)
        return true;
    if (*text++ != ':')
        return false;
    uint32_t number = 0;
    for (; text < end && number <= UINT16_MAX; text++) {
        if (!isdigit((unsigned char)*text))
            return false;
        number = 10 * number + (uint32_t)(*text - '0');
    }
    *port = (uint16_t)number;
    return number > 0 && number <= UINT16_MAX;
}

/* Copies letters, digits and `marks`. Returns where it stopped. */
static const char *copy_host(const char *text, const char *end, const char *marks, char *host)
{
    for (size_t used = 0; text < end && used < HOST_TEXT_MAX - 1; text++) {
        const unsigned char byte = *text;
        if (byte == '\0' || (!isalnum(byte) && strchr(marks, byte) == NULL))
            break;
        host[used++] = (char)tolower(byte);
    }
    return text;
}

static bool read_bracketed(const char *text, const char *end, struct authority *authority)
{
    text = copy_host(text, end, ":.", authority->host);
    authority->is_address = inet_pton(AF_INET6, authority->host, authority->address.bytes) == 1;
    return authority->is_address && text < end && *text == ']' &&
           read_port(text + 1, end, &authority->port);
}

bool authority_read(const char *text, size_t size, struct authority *authority)
{
    *authority = (struct authority){0};
    if (size == 0)
        return false;
    const char *end = text + size;
    if (*text == '[')
        return read_bracketed(text + 1, end, authority);

    char *host = authority->host;
    text = copy_host(text, end, "-_.", host);
    const size_t length = strlen(host);
    if (length > 0 && host[length - 1] == '.')
        host[length - 1] = '\0';
    authority->address = (struct address){.bytes = {[10] = 0xff, [11] = 0xff}};
    authority->is_address = inet_pton(AF_INET, host, &authority->address.bytes[12]) == 1;
    return host[0] != '\0' && read_port(text, end, &authority->port);
}
