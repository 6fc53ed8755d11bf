/*
 * This file decides one system call under a policy: a denial wins, then a grant, and then the
 * group's default.
 */
#include <errno.h>
#include <string.h>

#include "compiler/front/syscalls/catalog.h"
#include "compiler/front/syscalls/checks.h"

/* The grant or denial that names a call or a group, or NULL. */
static const struct syscall_rule *rule_naming(const struct policy *policy, const char *name,
                                              uint32_t deny)
{
    FOR_EACH(rule, policy->syscalls)
        if ((rule->flags & RULE_DENY) == deny && strcmp(policy_text(policy, rule->name), name) == 0)
            return rule;
    return NULL;
}

static const struct syscall_rule *rule_covering(const struct policy *policy, const char *call,
                                                const struct syscall_group *group, uint32_t deny)
{
    const struct syscall_rule *rule = rule_naming(policy, call, deny);
    return rule != NULL ? rule : rule_naming(policy, group->name, deny);
}

static bool is_listed(const struct policy *policy, const char *call,
                      const struct syscall_group *group, origin_id *origin)
{
    const struct syscall_rule *denial = rule_covering(policy, call, group, RULE_DENY);
    const struct syscall_rule *rule =
        denial != NULL ? denial : rule_covering(policy, call, group, 0);
    if (rule != NULL) {
        *origin = rule->origin;
        return denial == NULL;
    }

    const struct setting *in_place = policy_setting(policy, SETTING_IN_PLACE);
    if ((group->flags & GROUP_HOST_WIDE) && in_place != NULL) {
        *origin = in_place->origin;
        return false;
    }
    const struct setting *run_any = policy_setting(policy, SETTING_RUN_ANY);
    if ((group->flags & GROUP_RUN_ANY) && run_any != NULL) {
        *origin = run_any->origin;
        return true;
    }
    return group->flags & GROUP_DEFAULT;
}

static bool allows_namespaces(const struct policy *policy)
{
    origin_id origin = ORIGIN_BASELINE;
    return is_listed(policy, "unshare", syscall_group_of("unshare"), &origin);
}

static bool is_in_force(const struct policy *policy, const struct check *check)
{
    const bool in_place = policy_setting(policy, SETTING_IN_PLACE) != NULL;
    const bool shared = policy_setting(policy, SETTING_SHARED_NETWORK) != NULL;
    switch (check->scope) {
    case SCOPE_ALWAYS:
        return true;
    case SCOPE_NO_NAMESPACES:
        return !allows_namespaces(policy);
    case SCOPE_IN_PLACE:
        return in_place;
    case SCOPE_OFFLINE:
        return in_place && !shared;
    case SCOPE_OTHER_PROCESSES:
        return in_place && rule_naming(policy, check->call, 0) == NULL;
    case SCOPE_HOST_NETWORK:
        return shared || policy_setting(policy, SETTING_NETWORK_DIRECT) != NULL;
    case SCOPE_SETID:
    case SCOPE_NO_UNIX:
        break;
    }
    return false;
}

/*
 * Refuses a listed call that would get around a check, and returns whether it did. seccomp cannot
 * read the flags of clone3 or openat2, which lie in memory; on ENOSYS programs use the older call.
 * The launch lifts that answer for openat2, since it knows the kernel and can have init check.
 */
static bool close_detour(const struct policy *policy, const char *call,
                         struct syscall_decision *decision)
{
    if (strcmp(call, "clone3") == 0 && !allows_namespaces(policy)) {
        (void)is_listed(policy, "unshare", syscall_group_of("unshare"), &decision->origin);
        return true;
    }

    /* In place nothing is mounted read-only, and Landlock stops truncation only from Linux 6.2. */
    const struct setting *in_place = policy_setting(policy, SETTING_IN_PLACE);
    const bool is_truncate = strcmp(call, "truncate") == 0;
    if (in_place == NULL || !(is_truncate || strcmp(call, "openat2") == 0) ||
        rule_naming(policy, call, 0) != NULL)
        return false;
    decision->error = is_truncate ? EPERM : ENOSYS;
    if (is_truncate)
        decision->origin = in_place->origin;
    else
        decision->verdict = SYSCALL_ALLOWED;
    return true;
}

struct syscall_decision syscall_decide_in(const struct policy *policy, const char *call,
                                          const struct syscall_group *group)
{
    struct syscall_decision decision = {.verdict = SYSCALL_REFUSED, .error = ENOSYS};
    if (group == NULL)
        return decision;

    if (!is_listed(policy, call, group, &decision.origin)) {
        const bool probed = (group->flags & GROUP_PROBED) || strcmp(call, "clone3") == 0;
        decision.error = probed ? ENOSYS : EPERM;
        return decision;
    }
    if (close_detour(policy, call, &decision))
        return decision;

    for (size_t i = 0; i < syscall_check_count; i++) {
        const struct check *check = &syscall_checks[i];
        if (*check->call != *call || strcmp(check->call, call) != 0 || !is_in_force(policy, check))
            continue;
        if (decision.checks == 0)
            decision.condition = check->summary;
        decision.checks |= UINT64_C(1) << i;
    }
    decision.verdict = decision.checks != 0 ? SYSCALL_CONDITIONAL : SYSCALL_ALLOWED;
    decision.error = 0;
    return decision;
}

struct syscall_decision syscall_decide(const struct policy *policy, const char *call)
{
    return syscall_decide_in(policy, call, syscall_group_of(call));
}

/* In place of Landlock, a tracer keeps the `run` rules. It goes by the paths that it sees. */
const char *gvisor_objection_to(const char *call)
{
    if (strcmp(call, "ptrace") == 0)
        return "inside gVisor Ambit traces every process, and a process has only one tracer";
    if (strcmp(call, "unshare") == 0 || strcmp(call, "setns") == 0)
        return "gVisor has no Landlock, which keeps the rules in force in a new namespace";
    return NULL;
}
