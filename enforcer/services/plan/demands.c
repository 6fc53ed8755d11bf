/*
 * This file refuses a rule or an option that needs a layer which this run lacks. The check comes
 * before the plan, without which no command starts. The planner calls it with the caller's right to
 * read files.
 */
#include "enforcer/services/plan/demands.h"

#include <string.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/bundle/landlock.h"
#include "enforcer/lib/bundle/rules.h"
#include "enforcer/lib/formats/question.h"
#include "enforcer/lib/formats/run_socket.h"
#include "enforcer/services/plan/demanded_log.h"
#include "enforcer/services/plan/kernel_files.h"

static void require(const struct policy *policy, enum setting_kind kind, bool present,
                    const char *lack)
{
    const struct setting *setting = policy_setting(policy, kind);
    if (setting != NULL && !present)
        fail_rule(policy, setting->origin, "%s", lack);
}

static void check_home(const struct launch *launch)
{
    const char *home = launch->home;
    if (home == NULL)
        fail("user %u is not in the user database, and has no HOME", launch->caller.uid);
    if (home[0] != '/' || home[strspn(home, "/")] == '\0' || strpbrk(home, ":\n") != NULL)
        fail("%s cannot be the home directory; set HOME to another path", home);
}

static void check_options(const struct launch *launch)
{
    bool has_draft = false;
    FOR_EACH(rule, launch->bundle.policy.paths)
        has_draft |= rule->kind == PATH_DRAFT;
    if (launch->options.changes != NULL && !has_draft)
        fail("--changes: the policy has no `draft` rule, so there would be no changes to keep");
    if (launch->options.name != NULL && !is_run_name(launch->options.name))
        fail("--name %s: use up to %d letters, digits, `.`, `_` and `-`, with no `-` first",
             launch->options.name, RUN_NAME_MAX);
    if ((launch->options.emulate || launch->options.kernel != NULL) && !runs_in_vm(launch))
        fail("%s is for `isolation vm`, which the policy does not have",
             launch->options.emulate ? "--emulate" : "--kernel");
    (void)question_timeout_ms(&launch->options);
    if (launch->options.cgroup != NULL && launch->in_place)
        fail("--cgroup: `isolation in-place` makes no cgroup; leave the option out, and start "
             "ambit-run itself in that cgroup");
}

static void check_disk_io(const struct launch *launch)
{
    static const char gap[] =
        "cgroup version 1 slows reads and direct writes, but not buffered ones";
    const struct policy *policy = &launch->bundle.policy;
    const struct limit *limit = policy_limit(policy, LIMIT_DISK_IO);
    const char *own = launch->cgroups[CONTROLLER_IO];
    const char *unified = launch->cgroups[CONTROLLER_UNIFIED];
    if (limit == NULL || own == NULL || (unified != NULL && strcmp(own, unified) == 0))
        return;
    char rule[512];
    if (!(limit->flags & RULE_BEST_EFFORT))
        fail_rule(policy, limit->origin, "%s; use version 2, or add `best-effort`", gap);
    notice("%s: %s", policy_cite(policy, limit->origin, rule, sizeof(rule)), gap);
}

static void check_bandwidth(const struct policy *policy)
{
    const struct limit *bandwidth = policy_limit(policy, LIMIT_BANDWIDTH);
    char rule[512];
    if (bandwidth != NULL && policy_setting(policy, SETTING_SHARED_NETWORK) != NULL)
        notice("%s: there is no gate in place, so nothing holds this best-effort limit; move it to "
               "the outer sandbox's policy",
               policy_cite(policy, bandwidth->origin, rule, sizeof(rule)));
}

void demands_check(const struct launch *launch)
{
    static const char needs_root[] = "it needs eBPF, which only root can load; launch through sudo";
    const struct policy *policy = &launch->bundle.policy;
    require(policy, SETTING_REQUIRE_EBPF, launch->privileged, needs_root);
    require(policy, SETTING_NETWORK_DIRECT, launch->privileged, needs_root);
    require(policy, SETTING_REQUIRE_SOCKET_RULES, launch->landlock_abi >= ABI_RESOLVE_UNIX,
            "this kernel's Landlock cannot govern Unix sockets; use Linux 7.1 or later");
    require(policy, SETTING_GVISOR, !launch->options.probe,
            "a live question would reach the host's kernel, and not gVisor's; ask without --live");
    check_home(launch);
    check_options(launch);
    if (launch->machine_audit != NULL)
        demanded_log_check(launch);
    check_disk_io(launch);
    check_bandwidth(policy);
}
