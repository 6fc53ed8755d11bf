/* This file reports the rules that cannot hold behind a kernel of the sandbox's own. */
#include "compiler/front/resolve/resolve_steps.h"

#include "compiler/front/syscalls/catalog.h"

#define WITHOUT_GVISOR "remove this rule, or `isolation gvisor`"
#define IN_A_VM "remove this rule, or use `isolation vm`"
#define NO_WATCHER "inside gVisor nothing can hold a command up for a guard or a question"

static void check_gvisor_paths(struct resolver *resolver, origin_id gvisor)
{
    FOR_EACH(rule, resolver->policy->paths)
        if (rule->kind == PATH_DEVICE)
            report_conflict(resolver, rule->origin, gvisor,
                            "gVisor passes on none of the host's devices", WITHOUT_GVISOR);
        else if (rule->kind == PATH_SOCKET)
            report_conflict(resolver, rule->origin, gvisor,
                            "gVisor can open all of the host's sockets that it sees, or none",
                            WITHOUT_GVISOR);
        else if (rule->flags & RULE_ASK)
            report_conflict(resolver, rule->origin, gvisor, NO_WATCHER, IN_A_VM);
}

static void check_gvisor_settings(struct resolver *resolver, origin_id gvisor)
{
    static const struct {
        enum setting_kind kind;
        const char *why;
        const char *hint;
    } refused[] = {
        {SETTING_RUN_ANY_ASKS, NO_WATCHER, IN_A_VM},
        {SETTING_NETWORK_DIRECT, "runsc needs a network namespace that is the sandbox's own",
         WITHOUT_GVISOR},
        {SETTING_KILL_LARGEST, "to the host, all of the workload's memory is gVisor's",
         "remove `kill-largest`"},
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        const struct setting *setting = policy_setting(resolver->policy, refused[i].kind);
        if (setting != NULL)
            report_conflict(resolver, setting->origin, gvisor, refused[i].why, refused[i].hint);
    }
}

static void check_gvisor_calls(struct resolver *resolver, origin_id gvisor)
{
    origin_id reported = ORIGIN_BASELINE;
    for (size_t i = 0; i < syscall_group_count; i++)
        for (const char *const *call = syscall_groups[i].calls; *call != NULL; call++) {
            const char *objection = gvisor_objection_to(*call);
            if (objection == NULL)
                continue;
            const struct syscall_decision decision = syscall_decide(resolver->policy, *call);
            if (decision.verdict == SYSCALL_REFUSED || decision.origin == reported)
                continue;
            report_conflict(resolver, decision.origin, gvisor, objection, IN_A_VM);
            reported = decision.origin;
        }
}

static void check_gvisor(struct resolver *resolver, const struct setting *isolation)
{
    FOR_EACH(guard, resolver->policy->guards)
        report_conflict(resolver, guard->origin, isolation->origin, NO_WATCHER, IN_A_VM);
    check_gvisor_paths(resolver, isolation->origin);
    check_gvisor_settings(resolver, isolation->origin);
    check_gvisor_calls(resolver, isolation->origin);
}

#define WITHOUT_VM "remove this rule, or `isolation vm`"
#define LEAST_VM_MEMORY (256U << 20)

static void check_vm(struct resolver *resolver, const struct setting *isolation)
{
    const struct policy *policy = resolver->policy;
    const struct setting *direct = policy_setting(policy, SETTING_NETWORK_DIRECT);
    const struct limit *memory = policy_limit(policy, LIMIT_MEMORY);
    FOR_EACH(rule, policy->paths)
        if (rule->kind == PATH_DEVICE || rule->kind == PATH_SOCKET)
            report_conflict(resolver, rule->origin, isolation->origin,
                            "a guest cannot open the host's devices or sockets", WITHOUT_VM);
    if (direct != NULL)
        report_conflict(resolver, direct->origin, isolation->origin,
                        "a guest has no network device, and connects only through the gate",
                        WITHOUT_VM);
    if (memory != NULL && memory->value < LEAST_VM_MEMORY)
        report_conflict(resolver, memory->origin, isolation->origin,
                        "the limit also covers the guest's kernel and its monitor",
                        "allow at least 256MiB");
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
