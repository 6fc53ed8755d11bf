/* Any query gives a printable name, and a reply that fits and is never taken for a query. */
#include <ctype.h>
#include <stdlib.h>

#include "enforcer/services/gate/wire/dns.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dns_query query;
    if (!dns_read_query(data, size, &query))
        return 0;
    for (const char *letter = query.name; *letter != '\0'; letter++)
        if (!isgraph((unsigned char)*letter) || isupper((unsigned char)*letter))
            abort();
    uint8_t reply[DNS_REPLY_MAX];
    const size_t reply_size = dns_write_reply(&query, query.fault, query.wants_ipv4, reply);
    if (reply_size > sizeof(reply) || dns_read_query(reply, reply_size, &query))
        abort();
    return 0;
}
