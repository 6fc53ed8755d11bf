/*
 * This module counts what a run has spent of each rule's budget. Times are seconds on a clock that
 * never goes back. It runs in the gate, which has no privilege.
 */
#pragma once

#include <sys/queue.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/services/gate/decide/site.h"

struct meter {
    const struct budget *budget;
    origin_id origin;
    uint64_t uploaded;
    uint64_t uses;
    STAILQ_HEAD(, use) recent; /* those within the last period, oldest first */
    uint32_t recent_count;
    bool reported;
};

/* The meters that one connection is charged to. Its holder frees `items`. */
struct meters {
    struct meter **items;
    size_t count;
};

void meter_init(struct meter *meter, const struct budget *budget, origin_id origin);

/* One meter for each of `policy->hosts`, and those of them whose budget applies to a site. */
struct meter *meters_of_hosts(const struct policy *policy);
struct meters meters_for_site(struct meter *hosts, const struct policy *policy,
                              const struct site *site);

/* One meter for each of `policy->requests`. */
struct meter *meters_of_requests(const struct policy *policy);

/* The meter that stays spent longest, or NULL if each has a use left. */
struct meter *meters_spent(const struct meters *meters, double now);
/* Counts one use on every meter and returns NULL; or counts none and returns that meter. */
struct meter *meters_use(const struct meters *meters, double now);

/* For a meter that is spent: when it will allow a use again, rounded up; 0 if it never will. */
uint32_t meter_seconds_to_wait(const struct meter *meter, double now);

/* How many of `wanted` bytes may be sent. If none, `spent` is set to the meter that says so. */
size_t meters_allow_upload(const struct meters *meters, size_t wanted, struct meter **spent);
void meters_count_upload(const struct meters *meters, size_t size);
