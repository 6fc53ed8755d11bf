/* The workload dials stand-in addresses. This remembers which name each stands for. */
#pragma once

#include <jansson.h>

#include "enforcer/lib/bundle/rules.h"
#include "enforcer/services/monitor/report.h"

struct names {
    json_t *by_address;
};

/*
 * Learns from a lookup. For a connection that has a stand-in address and no name, returns the name
 * (or the wildcard, if the lookup was not seen), for `free`. Else NULL.
 */
char *names_consult(struct names *names, const struct bundle *bundle, const struct report *report);
