/*
 * This file decides one DNS query from the policy, reports it, and writes the reply. It runs in the
 * gate, which has no privilege.
 */
#include "enforcer/services/gate/resolver/resolver.h"

#include <stdlib.h>

#include "enforcer/lib/match/address.h"
#include "enforcer/services/gate/send_events.h"

static void report_lookup(const struct event *event, const char *name, const char *detail)
{
    report_strings(event, (const char *[]){name, "", detail, NULL});
}

void resolver_report_unread(enum cause cause, const char *detail)
{
    report_lookup(&(struct event){.kind = EVENT_LOOKUP, .cause = cause}, "", detail);
}

/* No `connect` rule would get such a query its answer, so none is suggested. */
static void report_type(const struct dns_query *query, origin_id origin)
{
    const struct event event = {.kind = EVENT_LOOKUP, .cause = CAUSE_RECORD_TYPE, .origin = origin};
    const char *name = dns_type_name(query->type);
    FREEING char *const number = format_text("type %u", query->type);
    FREEING char *const detail =
        format_text("the sandbox's resolver has addresses only, and no %s records; look the record "
                    "up outside, and give the program the host and port themselves",
                    name != NULL ? name : number);
    report_lookup(&event, query->name, detail);
}

size_t resolver_answer(struct gate *gate, const uint8_t *message, size_t size,
                       uint8_t reply[DNS_REPLY_MAX])
{
    struct dns_query query;
    const bool is_query = dns_read_query(message, size, &query);
    if (!is_query || query.fault != DNS_NO_ERROR) {
        resolver_report_unread(CAUSE_MALFORMED, "the sandbox's resolver takes only standard DNS "
                                                "queries; ask one question in each");
        return is_query ? dns_write_reply(&query, query.fault, 0, reply) : 0;
    }

    const struct ruling ruling = query.is_host_name ? names_rule(&gate->names, query.name)
                                                    : ruling_refused_by(ORIGIN_BASELINE);
    struct event event = {.kind = EVENT_LOOKUP, .cause = ruling.cause, .origin = ruling.origin};
    if (!query.wants_address && ruling.cause != CAUSE_DENIED)
        report_type(&query, ruling.origin);
    else if (ruling.cause != CAUSE_NONE)
        report(&event, query.name, NULL);
    if (ruling.cause != CAUSE_NONE)
        return dns_write_reply(&query, DNS_NO_SUCH_NAME, 0, reply);
    if (!query.wants_ipv4)
        return dns_write_reply(&query, DNS_NO_ERROR, 0, reply);

    const uint32_t stand_in = names_assign(&gate->names, query.name);
    if (stand_in == 0) {
        event.cause = CAUSE_EXHAUSTED;
        report_lookup(&event, query.name,
                      "its wildcard has no stand-in address left; give the name a rule of its own");
    } else {
        event.address = address_from_ipv4(stand_in);
        report(&event, query.name, NULL);
    }
    return dns_write_reply(&query, stand_in == 0 ? DNS_SERVER_FAILURE : DNS_NO_ERROR, stand_in,
                           reply);
}
