#include "enforcer/gate/decide/meter.h"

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

struct meters meters_for_site(struct meter *hosts, const struct policy *policy,
                              const struct site *site)
{
    struct meters meters = {0};
    FOR_EACH(rule, policy->hosts) {
        const struct budget *budget = &rule->budget;
        const bool has_budget = budget->upload != 0 || budget->rate != 0 || budget->total != 0;
        if (!has_budget || !site_is_granted_by(policy, site, rule))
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

static bool is_spent(const struct meter *meter)
{
    const struct budget *budget = meter->budget;
    return (budget->total != 0 && meter->uses >= budget->total) ||
           (budget->rate != 0 && meter->recent_count >= budget->rate) ||
           (budget->upload != 0 && meter->uploaded >= budget->upload);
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

struct meter *meters_use(const struct meters *meters, double now)
{
    for (size_t i = 0; i < meters->count; i++) {
        forget_old_uses(meters->items[i], now);
        if (is_spent(meters->items[i]))
            return meters->items[i];
    }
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
