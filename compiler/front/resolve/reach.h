/*
 * These functions say what one port of a name carries, once the rules on hosts and on requests are
 * taken together.
 */
#pragma once

#include "enforcer/lib/match/host.h"
#include "enforcer/lib/match/http_rules.h"

/* `tcp` carries any stream: `tls`, `ech` and `http` too. A `request` rule carries `tls`. */
uint32_t protocols_carried(uint32_t granted);

/* As `match_name`, but with all that the grants carry. An inspected host carries `tls` alone. */
struct host_verdict name_reach(const struct policy *policy, const char *name, uint16_t port);

/*
 * The rule by which the launcher's value of a variable goes to a host, if that can be reached: a
 * `secret`, or an `env` that gives it to the workload. Else ORIGIN_BASELINE.
 */
origin_id secret_source(const struct policy *policy, const char *variable, const char *name,
                        uint16_t port);
