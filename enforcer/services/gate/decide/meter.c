/*
 * This file counts uses and uploaded bytes against `rate`, `total` and `upload`. It runs in the
 * gate, which has no privilege.
 */
#include "enforcer/services/gate/decide/meter.h"

#include <stdlib.h>
#include <sys/param.h>

struct use {
    STAILQ_ENTRY(use) link;
    double time;
};

void meter_init(struct meter *meter, const struct budget *budget, origin_id origin)
{
    *meter = (struct meter){.budget = budget, .origin = origin};
    STAILQ_INIT(&meter->recent);
}

struct meter *meters_of_hosts(const struct policy *policy)
{
    struct meter *meters = allocate((policy->hosts.count + 1) * sizeof(*meters));
    FOR_EACH(rule, policy->hosts)
        meter_init(&meters[rule - policy->hosts.items], &rule->budget, rule->origin);
    return meters;
}

struct meter *meters_of_requests(const struct policy *policy)
{
    struct meter *meters = allocate((policy->requests.count + 1) * sizeof(*meters));
    FOR_EACH(rule, policy->requests)
        meter_init(&meters[rule - policy->requests.items], &rule->budget, rule->origin);
    return meters;
}

struct meters meters_for_site(struct meter *hosts, const struct policy *policy,
                              const struct site *site)
{
    struct meters meters = {0};
    FOR_EACH(rule, policy->hosts) {
        const struct budget *budget = &rule->budget;
        const bool has_budget = budget->upload != 0 || budget->rate != 0 || budget->total != 0;
        if (!has_budget || !site_is_granted_by(policy, site, rule) ||
            ((rule->flags & RULE_ASK) && !site_is_asked_about(policy, site)))
            continue;
        meters.items = grow(meters.items, meters.count, sizeof(struct meter *));
        meters.items[meters.count++] = &hosts[rule - policy->hosts.items];
    }
    return meters;
}

/* The window slides, so no period ever holds more than `rate` uses. */
static void forget_old_uses(struct meter *meter, double now)
{
    while (meter->recent_count > 0) {
        struct use *oldest = STAILQ_FIRST(&meter->recent);
        if (now - oldest->time < meter->budget->period)
            return;
        STAILQ_REMOVE_HEAD(&meter->recent, link);
        meter->recent_count--;
        free(oldest);
    }
}

static bool is_spent_for_good(const struct meter *meter)
{
    const struct budget *budget = meter->budget;
    return (budget->total != 0 && meter->uses >= budget->total) ||
           (budget->upload != 0 && meter->uploaded >= budget->upload);
}

static bool is_spent(const struct meter *meter)
{
    return is_spent_for_good(meter) ||
           (meter->budget->rate != 0 && meter->recent_count >= meter->budget->rate);
}

uint32_t meter_seconds_to_wait(const struct meter *meter, double now)
{
    if (is_spent_for_good(meter) || STAILQ_EMPTY(&meter->recent))
        return 0;
    const double left = STAILQ_FIRST(&meter->recent)->time + meter->budget->period - now;
    return (uint32_t)MIN(MAX(left, 0) + 1, meter->budget->period);
}

static void count_use(struct meter *meter, double now)
{
    meter->uses++;
    if (meter->budget->rate == 0)
        return;
    struct use *use = allocate(sizeof(*use));
    use->time = now;
    STAILQ_INSERT_TAIL(&meter->recent, use, link);
    meter->recent_count++;
}

struct meter *meters_spent(const struct meters *meters, double now)
{
    struct meter *spent = NULL;
    for (size_t i = 0; i < meters->count; i++) {
        struct meter *meter = meters->items[i];
        forget_old_uses(meter, now);
        if (is_spent_for_good(meter))
            return meter;
        if (is_spent(meter) && (spent == NULL || meter_seconds_to_wait(meter, now) >
                                                     meter_seconds_to_wait(spent, now)))
            spent = meter;
    }
    return spent;
}

struct meter *meters_use(const struct meters *meters, double now)
{
    struct meter *spent = meters_spent(meters, now);
    if (spent != NULL)
        return spent;
    for (size_t i = 0; i < meters->count; i++)
        count_use(meters->items[i], now);
    return NULL;
}

size_t meters_allow_upload(const struct meters *meters, size_t wanted, struct meter **spent)
{
    for (size_t i = 0; i < meters->count && wanted > 0; i++) {
        struct meter *meter = meters->items[i];
        if (meter->budget->upload != 0)
            wanted = MIN(wanted, meter->budget->upload - meter->uploaded);
        if (wanted == 0)
            *spent = meter;
    }
    return wanted;
}

void meters_count_upload(const struct meters *meters, size_t size)
{
    for (size_t i = 0; i < meters->count; i++)
        meters->items[i]->uploaded += size;
}
