/*
 * This file parses DNS queries and writes their replies. The gate calls it on hostile bytes,
 * without privilege.
 */
#include "enforcer/services/gate/wire/dns.h"

#include <string.h>

#include "enforcer/lib/formats/cursor.h"

enum {
    TYPE_A = 1,
    TYPE_AAAA = 28,
    TYPE_SVCB = 64,
    TYPE_HTTPS = 65,
    CLASS_INTERNET = 1,
    POINTER_TO_QUESTION = 0xc000 | DNS_HEADER_SIZE,
    TTL_SECONDS = 3600, /* a stand-in never changes during a run */
};

enum header_flag {
    FLAG_REPLY = 0x8000,
    FLAG_OPCODE = 0x7800,
    FLAG_AUTHORITATIVE = 0x0400,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
};

static enum dns_code read_question(struct cursor *cursor, struct dns_query *query)
{
    const size_t before = cursor->left;
    if (!dns_name_read(cursor, query->name))
        return DNS_FORMAT_ERROR;
    const uint32_t type = cursor_number(cursor, 2);
    const uint32_t class = cursor_number(cursor, 2);
    if (cursor->failed)
        return DNS_FORMAT_ERROR;
    query->question_size = before - cursor->left;
    query->wants_ipv4 = type == TYPE_A && class == CLASS_INTERNET;
    query->type = (uint16_t)type;
    query->wants_address = class == CLASS_INTERNET && (type == TYPE_A || type == TYPE_AAAA ||
                                                       type == TYPE_SVCB || type == TYPE_HTTPS);
    query->is_host_name = query->name[0] != '\0' && strchr(query->name, '\\') == NULL;
    return DNS_NO_ERROR;
}

bool dns_read_query(const uint8_t *message, size_t size, struct dns_query *query)
{
    struct cursor cursor = {.next = message, .left = size};
    struct cursor header = cursor_take(&cursor, DNS_HEADER_SIZE);
    cursor_take(&header, 2); /* the id */
    const uint32_t flags = cursor_number(&header, 2);
    const uint32_t questions = cursor_number(&header, 2);
    if (header.failed || (flags & FLAG_REPLY))
        return false;

    *query = (struct dns_query){.message = message};
    if (flags & FLAG_OPCODE)
        query->fault = DNS_NOT_IMPLEMENTED;
    else
        query->fault = questions == 1 ? read_question(&cursor, query) : DNS_FORMAT_ERROR;
    return true;
}

const char *dns_type_name(uint16_t type)
{
    static const char *const names[] = {
        [2] = "NS",   [5] = "CNAME",  [6] = "SOA",    [12] = "PTR",  [15] = "MX",   [16] = "TXT",
        [33] = "SRV", [35] = "NAPTR", [44] = "SSHFP", [52] = "TLSA", [255] = "ANY", [257] = "CAA"};
    return type < sizeof(names) / sizeof(*names) ? names[type] : NULL;
}

static uint8_t *put_number(uint8_t *out, uint32_t number, size_t width)
{
    while (width-- > 0)
        *out++ = (uint8_t)(number >> (8 * width));
    return out;
}

size_t dns_write_reply(const struct dns_query *query, enum dns_code code, uint32_t address,
                       uint8_t reply[DNS_REPLY_MAX])
{
    struct cursor header = {.next = query->message, .left = DNS_HEADER_SIZE};
    uint8_t *out = put_number(reply, cursor_number(&header, 2), 2);
    const uint32_t echoed = cursor_number(&header, 2) & (FLAG_OPCODE | FLAG_RECURSION_DESIRED);
    const uint32_t flags = FLAG_REPLY | FLAG_AUTHORITATIVE | FLAG_RECURSION_AVAILABLE;
    out = put_number(out, flags | echoed | code, 2);
    out = put_number(out, query->question_size != 0, 2);
    out = put_number(out, address != 0, 2);
    out = put_number(out, 0, 4); /* no authority and no additional records */
    out = mempcpy(out, query->message + DNS_HEADER_SIZE, query->question_size);
    if (address != 0) {
        out = put_number(out, POINTER_TO_QUESTION, 2);
        out = put_number(out, TYPE_A, 2);
        out = put_number(out, CLASS_INTERNET, 2);
        out = put_number(out, TTL_SECONDS, 4);
        out = put_number(out, sizeof(address), 2);
        out = put_number(out, address, sizeof(address));
    }
    return (size_t)(out - reply);
}
