/* These functions look up texts, settings and limits in a resolved policy, and cite its rules. */
#include "enforcer/lib/bundle/policy.h"

#include <stdio.h>

const char *policy_text(const struct policy *policy, text_id text)
{
    return policy->texts.items + text;
}

const struct setting *policy_setting(const struct policy *policy, enum setting_kind kind)
{
    FOR_EACH(setting, policy->settings)
        if (setting->kind == kind)
            return setting;
    return NULL;
}

const struct limit *policy_limit(const struct policy *policy, enum limit_kind kind)
{
    FOR_EACH(limit, policy->limits)
        if (limit->kind == kind)
            return limit;
    return NULL;
}

bool policy_grants_a_host(const struct policy *policy)
{
    FOR_EACH(host, policy->hosts)
        if (!(host->flags & RULE_DENY))
            return true;
    return false;
}

bool policy_has_network(const struct policy *policy)
{
    return policy_grants_a_host(policy) || policy->listens.count > 0;
}

const char *policy_cite(const struct policy *policy, origin_id origin, char *out, size_t size)
{
    const struct origin *place = &policy->origins.items[origin];
    if (origin == ORIGIN_BASELINE)
        (void)snprintf(out, size, "the baseline");
    else
        (void)snprintf(out, size, "`%s` (%s:%u)", policy_text(policy, place->rule),
                       policy_text(policy, place->file), place->line);
    return out;
}
