#include "enforcer/gate/resolver/resolver.h"

#include "enforcer/gate/report.h"
#include "enforcer/match/address.h"

size_t resolver_answer(struct gate *gate, const uint8_t *message, size_t size,
                       uint8_t reply[DNS_REPLY_MAX])
{
    struct dns_query query;
    if (!dns_read_query(message, size, &query))
        return 0;
    if (query.fault != DNS_NO_ERROR)
        return dns_write_reply(&query, query.fault, 0, reply);

    const struct ruling ruling = query.is_host_name ? names_rule(&gate->names, query.name)
                                                    : ruling_refused_by(ORIGIN_BASELINE);
    struct event event = {.kind = EVENT_LOOKUP, .cause = ruling.cause, .origin = ruling.origin};
    if (ruling.cause != CAUSE_NONE) {
        report(&event, query.name, NULL);
        return dns_write_reply(&query, DNS_NO_SUCH_NAME, 0, reply);
    }
    if (!query.wants_ipv4)
        return dns_write_reply(&query, DNS_NO_ERROR, 0, reply);

    const uint32_t stand_in = names_assign(&gate->names, query.name);
    if (stand_in == 0)
        event.cause = CAUSE_EXHAUSTED;
    else
        event.address = address_from_ipv4(stand_in);
    report(&event, query.name, NULL);
    return dns_write_reply(&query, stand_in == 0 ? DNS_SERVER_FAILURE : DNS_NO_ERROR, stand_in,
                           reply);
}
