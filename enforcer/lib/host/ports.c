/* This file parses and checks `--port INSIDE=HOST`, where each side is a port or a range. */
#include "enforcer/lib/host/ports.h"

#include <ctype.h>
#include <stdlib.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/bundle/rules.h"

struct port_range {
    uint32_t low;
    uint32_t high;
};

/* Returns 0 if there is no port at `*text`, and moves past it. */
static uint32_t take_port(const char **text)
{
    char *end = NULL;
    if (!isdigit((unsigned char)**text) || **text == '0')
        return 0;
    const unsigned long port = strtoul(*text, &end, 10);
    *text = end;
    return port <= UINT16_MAX ? (uint32_t)port : 0;
}

static bool take_range(const char **text, char last, struct port_range *range)
{
    range->low = range->high = take_port(text);
    if (**text == '-') {
        ++*text;
        range->high = take_port(text);
    }
    return range->low != 0 && range->low <= range->high && *(*text)++ == last;
}

static bool listens_on(const struct policy *policy, uint32_t port)
{
    FOR_EACH(rule, policy->listens)
        if (rule->port == port)
            return true;
    return false;
}

static void add_mapping(port_mapping_list *mappings, const struct launch *launch,
                        const char *option, struct port_mapping mapping)
{
    if (!listens_on(&launch->bundle.policy, mapping.inside))
        fail("--port %s: no `listen` rule of the policy has the port %u", option, mapping.inside);
    if (!launch->gated)
        fail("--port works through the gate, which `network direct` does without");
    FOR_EACH(other, *mappings) {
        if (other->inside == mapping.inside)
            fail("--port %s: the port %u is given twice", option, mapping.inside);
        if (other->host == mapping.host)
            fail("--port %s: the host's port %u is given twice", option, mapping.host);
    }
    *PUSH(*mappings) = mapping;
}

port_mapping_list port_mappings(const struct launch *launch)
{
    port_mapping_list mappings = {0};
    FOR_EACH(option, launch->options.ports) {
        struct port_range inside;
        struct port_range host;
        const char *text = *option;
        if (!take_range(&text, '=', &inside) || !take_range(&text, '\0', &host))
            fail("--port %s: expected INSIDE=HOST, with ports from 1 to 65535", *option);
        if (inside.high - inside.low != host.high - host.low)
            fail("--port %s: the two sides must have as many ports", *option);
        for (uint32_t i = 0; i <= inside.high - inside.low; i++)
            add_mapping(&mappings, launch, *option,
                        (struct port_mapping){inside.low + i, host.low + i});
    }
    return mappings;
}

const struct port_mapping *port_mapping_of(const port_mapping_list *mappings, uint32_t inside)
{
    FOR_EACH(mapping, *mappings)
        if (mapping->inside == inside)
            return mapping;
    return NULL;
}
