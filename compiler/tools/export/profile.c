/* This file turns the policy's decision on each system call into a container's seccomp profile. */
#include "compiler/tools/export/profile.h"

#include <errno.h>
#include <string.h>

#include "compiler/front/syscalls/catalog.h"
#include "compiler/tools/export/argument_rules.h"
#include "compiler/tools/export/text/document.h"

/* runsc ignores `errnoRet` and gives EPERM. A call that waits for an absent tracer gives ENOSYS. */
static const char *action_for(const struct export_job *job, int error)
{
    if (error == 0)
        return "SCMP_ACT_ALLOW";
    return error == ENOSYS && job->config->gvisor ? "SCMP_ACT_TRACE" : "SCMP_ACT_ERRNO";
}

static json_t *rule_for(const struct export_job *job, json_t *names, int error)
{
    json_t *rule = pack("{so ss}", "names", names, "action", action_for(job, error));
    if (error != 0)
        put(rule, "errnoRet", pack("i", error));
    return rule;
}

static json_t *test_json(int index, const struct argument_test *test)
{
    if (test->at_least || test->mask == UINT64_MAX)
        return pack("{si ss sI}", "index", index, "op",
                    test->at_least ? "SCMP_CMP_GE" : "SCMP_CMP_EQ", "value",
                    (json_int_t)test->value);
    return pack("{si ss sI sI}", "index", index, "op", "SCMP_CMP_MASKED_EQ", "value",
                (json_int_t)test->mask, "valueTwo", (json_int_t)test->value);
}

static void add_conditional(const struct export_job *job, json_t *rules, const char *call,
                            uint64_t checks)
{
    const argument_rules spelt = argument_rules_for(job->arena, checks);
    FOR_EACH(item, spelt) {
        /*
         * runsc cannot give such an error anyway, so the default action refuses the call. With
         * these rules, its newer releases would make a program that is too long to load.
         */
        if (job->config->gvisor && item->error != 0 && item->error != EPERM)
            continue;
        json_t *tests = pack("[]");
        for (int i = 0; i < CALL_ARGUMENTS; i++)
            if (item->tests[i].mask != 0 || item->tests[i].at_least)
                push(tests, test_json(i, &item->tests[i]));
        json_t *rule = rule_for(job, pack("[s]", call), item->error);
        put(rule, "args", tests);
        push(rules, rule);
    }
}

/* `ambit-run` needs calls that its workload may be denied, and applies the denials itself. */
static struct policy room_for_ambit_run(const struct export_job *job)
{
    struct policy outer = {.texts = job->policy->texts};
    FOR_EACH(rule, job->policy->syscalls)
        if (!(rule->flags & RULE_DENY))
            *APPEND(job->arena, outer.syscalls) = *rule;
    const struct setting *run_any = policy_setting(job->policy, SETTING_RUN_ANY);
    if (run_any != NULL)
        *APPEND(job->arena, outer.settings) = *run_any;
    return outer;
}

/*
 * A full sandbox makes namespaces and mounts, traces its workload and watches the host's files. It
 * needs those calls with any arguments, and its own filter then binds the workload.
 */
static bool full_sandbox_needs(const struct syscall_group *group, const char *call)
{
    static const char *const needed[] = {"@namespaces",      "@mount",        "@debug",
                                         "@memfd",           "fanotify_init", "fanotify_mark",
                                         "name_to_handle_at"};
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (strcmp(needed[i], group->name) == 0 || strcmp(needed[i], call) == 0)
            return true;
    return group->flags & GROUP_DEFAULT;
}

static void assess_syscall_rules(struct export_job *job)
{
    const struct syscall_decision trace = syscall_decide(job->policy, "ptrace");
    FOR_EACH(rule, job->policy->syscalls)
        coverage_keep(&job->coverage, rule->origin);
    if (job->config->gvisor && trace.verdict != SYSCALL_REFUSED)
        coverage_lose(&job->coverage, trace.origin, LOSS_WIDER,
                      "under runsc, a tracer can let through the calls that give ENOSYS");
}

json_t *profile_make(struct export_job *job)
{
    const struct policy policy =
        job->config->ambit_run != NULL ? room_for_ambit_run(job) : *job->policy;
    const enum bundle_arch arch = job->compilation->bundle.arch;
    json_t *allowed = pack("[]");
    json_t *refused = pack("[]");
    json_t *rules = pack("[oo]", rule_for(job, allowed, 0), rule_for(job, refused, EPERM));
    for (size_t i = 0; i < syscall_group_count; i++) {
        for (const char *const *call = syscall_groups[i].calls; *call != NULL; call++) {
            const struct syscall_decision decision =
                job->config->full_sandbox && full_sandbox_needs(&syscall_groups[i], *call)
                    ? (struct syscall_decision){.verdict = SYSCALL_ALLOWED}
                    : syscall_decide(&policy, *call);
            if (syscall_number(arch, *call) < 0 || decision.error == ENOSYS)
                continue;
            if (decision.verdict == SYSCALL_CONDITIONAL)
                add_conditional(job, rules, *call, decision.checks);
            else
                push(decision.verdict == SYSCALL_ALLOWED ? allowed : refused, pack("s", *call));
        }
    }
    if (json_array_size(refused) == 0)
        json_array_remove(rules, 1);
    assess_syscall_rules(job);
    return pack("{ss si s[s] so}", "defaultAction", action_for(job, ENOSYS), "defaultErrnoRet",
                ENOSYS, "architectures",
                arch == ARCH_X86_64 ? "SCMP_ARCH_X86_64" : "SCMP_ARCH_AARCH64", "syscalls", rules);
}
