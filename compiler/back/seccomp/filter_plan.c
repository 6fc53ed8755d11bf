/*
 * The seccomp back end checks the policy's `syscall` rules, and then plans and builds each program.
 */
#include <errno.h>
#include <string.h>

#include "compiler/back/backend.h"
#include "compiler/back/seccomp/filter_plan.h"
#include "compiler/front/syscalls/catalog.h"
#include "compiler/front/syscalls/checks.h"

static const struct backend_fault *fault(struct arena *arena, origin_id origin, const char *message)
{
    struct backend_fault *result = arena_alloc(arena, 1, sizeof(*result));
    *result = (struct backend_fault){origin, message};
    return result;
}

static bool is_allowed(const struct policy *policy, const char *call)
{
    return syscall_decide(policy, call).verdict != SYSCALL_REFUSED;
}

/* Returns NULL, or why the rule cannot hold. */
static const char *rule_problem(const struct policy *policy, const struct syscall_rule *rule)
{
    const char *name = policy_text(policy, rule->name);
    const struct syscall_group *group =
        name[0] == '@' ? syscall_group_named(name) : syscall_group_of(name);
    if (group == NULL)
        return "this is not a known system call or @group";
    if ((rule->flags & RULE_DENY) && (group->flags & GROUP_ESSENTIAL))
        return "no command could start or end without this; narrow the `run` rules, or use "
               "`deny syscall @fork` to stop new processes";
    if (!(rule->flags & RULE_DENY) && strcmp(name, "clone3") == 0 && !is_allowed(policy, "unshare"))
        return "seccomp cannot read the flags of clone3, so this would allow new namespaces; "
               "remove it, since programs fall back to clone, or use `syscall @namespaces`";
    return NULL;
}

static const struct backend_fault *check_rules(struct arena *arena, const struct policy *policy)
{
    FOR_EACH(rule, policy->syscalls) {
        const char *problem = rule_problem(policy, rule);
        if (problem != NULL)
            return fault(arena, rule->origin, problem);
    }
    const struct syscall_decision ring = syscall_decide(policy, "io_uring_setup");
    if (ring.verdict != SYSCALL_REFUSED && (policy_setting(policy, SETTING_IN_PLACE) != NULL ||
                                            policy_setting(policy, SETTING_NETWORK_DIRECT) != NULL))
        return fault(arena, ring.origin,
                     "io_uring opens sockets out of seccomp's sight, so it needs a network "
                     "namespace; it cannot go with `network direct` or `isolation in-place`");
    return NULL;
}

static void plan_reset(struct filter_plan *plan, uint32_t fallback)
{
    plan->fallback = fallback;
    for (size_t i = 0; i < CALL_NUMBERS; i++)
        plan->calls[i] = (struct planned_call){.action = fallback};
}

/* Returns NULL where the architecture lacks the call. */
static struct planned_call *plan_call(struct filter_plan *plan, const char *call, uint32_t action,
                                      uint64_t checks)
{
    const int number = syscall_number(plan->arch, call);
    if (number < 0 || number >= CALL_NUMBERS)
        return NULL;
    plan->calls[number].action = action;
    plan->calls[number].checks |= checks;
    plan->calls[number].name = call;
    return &plan->calls[number];
}

static void plan_scope(struct filter_plan *plan, enum scope scope)
{
    plan_reset(plan, SECCOMP_RET_ALLOW);
    for (size_t i = 0; i < syscall_check_count; i++)
        if (syscall_checks[i].scope == scope)
            plan_call(plan, syscall_checks[i].call, SECCOMP_RET_ALLOW, UINT64_C(1) << i);
}

static void plan_allowlist(struct filter_plan *plan, const struct policy *policy)
{
    plan_reset(plan, SECCOMP_RET_ERRNO | ENOSYS);
    for (size_t i = 0; i < syscall_group_count; i++) {
        for (const char *const *call = syscall_groups[i].calls; *call != NULL; call++) {
            const struct syscall_decision decision =
                syscall_decide_in(policy, *call, &syscall_groups[i]);
            const uint32_t refusal = SECCOMP_RET_ERRNO | (uint32_t)decision.error;
            struct planned_call *planned = plan_call(
                plan, *call, decision.error != 0 ? refusal : SECCOMP_RET_ALLOW, decision.checks);
            if (planned != NULL)
                planned->origin = decision.origin;
        }
    }
}

static void plan_setid(struct filter_plan *plan, const struct policy *policy)
{
    plan_scope(plan, SCOPE_SETID);
    /* These take a file's mode from memory. */
    plan_call(plan, "openat2", SECCOMP_RET_ERRNO | ENOSYS, 0);
    plan_call(plan, "io_uring_setup", SECCOMP_RET_ERRNO | ENOSYS, 0);

    /* In a user namespace of its own, the workload could give a file capabilities instead. */
    static const char *const setters[] = {"setxattr", "lsetxattr", "fsetxattr", "setxattrat"};
    const bool has_namespace =
        is_allowed(policy, "unshare") || policy_setting(policy, SETTING_GVISOR) != NULL;
    for (size_t i = 0; i < COUNT_OF(setters) && has_namespace; i++)
        plan_call(plan, setters[i], SECCOMP_RET_ERRNO | EOPNOTSUPP, 0);
}

static void plan_no_unix(struct filter_plan *plan, const struct policy *policy)
{
    (void)policy;
    plan_scope(plan, SCOPE_NO_UNIX);
}

static void plan_watch_exec(struct filter_plan *plan, const struct policy *policy)
{
    (void)policy;
    plan_reset(plan, SECCOMP_RET_ALLOW);
    plan_call(plan, "execve", SECCOMP_RET_USER_NOTIF, 0);
    plan_call(plan, "execveat", SECCOMP_RET_USER_NOTIF, 0);
}

static void plan_watch_connect(struct filter_plan *plan, const struct policy *policy)
{
    plan_watch_exec(plan, policy);
    plan_call(plan, "connect", SECCOMP_RET_USER_NOTIF, 0);
    /* With no resolver to hear a query, this is where the name that was asked for can be seen. */
    if (!policy_has_network(policy))
        plan_call(plan, "sendmmsg", SECCOMP_RET_USER_NOTIF, 0);
}

/* Returns NULL, or what went wrong. */
static const char *build(struct arena *arena, const struct filter_plan *plan, seccomp_program *out)
{
    seccomp_stack reference = {0};
    const int error = filter_reference(arena, plan, &reference);
    if (error != 0)
        return arena_format(arena, "libseccomp could not build the filter: %s", strerror(-error));
    *out = filter_compact(arena, plan);
    if (out->count > BPF_MAXINSNS || !filter_equivalent(*out, reference))
        return "the compact seccomp program differs from libseccomp's; this is a bug in Ambit";
    return NULL;
}

static void name_refusals(struct arena *arena, const struct filter_plan *allowlist,
                          struct bundle *bundle)
{
    for (uint32_t number = 0; number < CALL_NUMBERS; number++) {
        const struct planned_call *call = &allowlist->calls[number];
        const bool always = call->action != SECCOMP_RET_ALLOW;
        if (call->name == NULL || (!always && call->checks == 0))
            continue;
        struct refusable_call *named = APPEND(arena, bundle->refused_calls);
        named->origin = always ? call->origin : ORIGIN_BASELINE;
        named->kind = always ? REFUSAL_ALWAYS : REFUSAL_BY_ARGUMENT;
        named->number = number;
        memcpy(named->name, call->name, strnlen(call->name, sizeof(named->name)));
    }
}

const struct backend_fault *backend_seccomp(struct arena *arena, struct bundle *bundle)
{
    const struct policy *policy = &bundle->policy;
    const struct backend_fault *bad_rule = check_rules(arena, policy);
    if (bad_rule != NULL)
        return bad_rule;

    const bool contained = policy_setting(policy, SETTING_IN_PLACE) == NULL;
    const bool direct = policy_setting(policy, SETTING_NETWORK_DIRECT) != NULL;
    const struct {
        seccomp_program *section;
        void (*fill)(struct filter_plan *plan, const struct policy *policy);
        bool needed;
    } programs[] = {
        {&bundle->seccomp, plan_allowlist, true},
        {&bundle->seccomp_setid, plan_setid, contained},
        {&bundle->seccomp_no_unix, plan_no_unix, direct},
        {&bundle->seccomp_watch_exec, plan_watch_exec,
         !contained || direct || policy_has_network(policy)},
        {&bundle->seccomp_watch_connect, plan_watch_connect, contained && !direct},
    };

    struct filter_plan plan = {.arch = bundle->arch};
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        if (!programs[i].needed)
            continue;
        programs[i].fill(&plan, policy);
        if (programs[i].section == &bundle->seccomp)
            name_refusals(arena, &plan, bundle);
        const char *problem = build(arena, &plan, programs[i].section);
        if (problem != NULL)
            return fault(arena, ORIGIN_BASELINE, problem);
    }
    return NULL;
}
