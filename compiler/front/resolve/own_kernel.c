/* This file reports the rules that cannot hold behind a kernel of the sandbox's own. */
#include "compiler/front/resolve/resolve_steps.h"

static void refuse_isolation(struct resolver *resolver, const struct setting *isolation)
{
    report_at_origin(resolver->result, isolation->origin,
                     &(struct problem){"this release cannot enforce this rule", NULL}, NULL);
}

static void check_gvisor(struct resolver *resolver, const struct setting *isolation)
{
    refuse_isolation(resolver, isolation);
}

static void check_vm(struct resolver *resolver, const struct setting *isolation)
{
    refuse_isolation(resolver, isolation);
}

bool check_own_kernel(struct resolver *resolver)
{
    const struct setting *isolation = policy_own_kernel(resolver->policy);
    if (isolation == NULL)
        return true;
    FOR_EACH(other, resolver->policy->settings)
        if (other->kind != isolation->kind &&
            (other->kind == SETTING_IN_PLACE || other->kind == SETTING_GVISOR)) {
            report_conflict(resolver, other->origin, isolation->origin,
                            "a sandbox has one isolation", "keep one of the two rules");
            return false;
        }
    (isolation->kind == SETTING_GVISOR ? check_gvisor : check_vm)(resolver, isolation);
    return true;
}
