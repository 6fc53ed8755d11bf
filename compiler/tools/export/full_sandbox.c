/*
 * This file makes the bundle and the command for a full sandbox inside a container. The bundle is
 * the resolved policy with a few rules taken out, so messages still cite the user's own lines.
 */
#include "compiler/tools/export/full_sandbox.h"

#include "compiler/tools/export/container.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/match/path_kinds.h"

void full_sandbox_check(const struct export_job *job)
{
    const struct setting *in_place = policy_setting(job->policy, SETTING_IN_PLACE);
    const struct setting *direct = policy_setting(job->policy, SETTING_NETWORK_DIRECT);
    if (in_place != NULL)
        fail_rule(job->policy, in_place->origin,
                  "this policy makes no namespaces; leave out --full-sandbox");
    if (direct != NULL)
        fail_rule(job->policy, direct->origin,
                  "it needs eBPF, which no unprivileged container can load; remove the rule to "
                  "connect through the gate, or leave out --full-sandbox");
}

bool full_sandbox_keeps_files(const struct export_job *job)
{
    FOR_EACH(rule, job->policy->paths)
        if (rule->kind == PATH_KEEP)
            return true;
    return false;
}

/* A limit that the target has assessed by now is the container's. */
static void restate_limits(struct export_job *job, struct policy *inner)
{
    inner->limits = (__typeof__(inner->limits)){0};
    FOR_EACH(limit, job->policy->limits) {
        struct limit copy = *limit;
        if (!container_sandbox_holds_limit(job, limit->kind)) {
            if (job->coverage.assessed[limit->origin])
                continue;
            if (!(limit->flags & RULE_BEST_EFFORT))
                coverage_lose(&job->coverage, limit->origin, LOSS_WIDER,
                              "with no cgroup, `ambit-run` applies it only as `best-effort` would");
            copy.flags |= RULE_BEST_EFFORT;
        }
        *APPEND(job->arena, inner->limits) = copy;
    }
}

static void restate_settings(struct export_job *job, struct policy *inner)
{
    inner->settings = (__typeof__(inner->settings)){0};
    FOR_EACH(setting, job->policy->settings) {
        if (setting->kind == SETTING_REQUIRE_EBPF)
            coverage_lose(&job->coverage, setting->origin, LOSS_WIDER,
                          "the container runs without this layer");
        else if (setting->kind != SETTING_GVISOR && setting->kind != SETTING_VM &&
                 (setting->kind != SETTING_KILL_LARGEST ||
                  policy_limit(inner, LIMIT_MEMORY) != NULL))
            *APPEND(job->arena, inner->settings) = *setting;
    }
}

static bool is_lost(const struct export_job *job, origin_id origin)
{
    FOR_EACH(loss, job->coverage.losses)
        if (loss->origin == origin && loss->effect == LOSS_NARROWER)
            return true;
    return false;
}

/* A path that the container lacks is an accepted loss, and so must not stop the launch. */
static void restate_paths(struct export_job *job, struct policy *inner)
{
    inner->paths = (__typeof__(inner->paths)){0};
    FOR_EACH(rule, job->policy->paths) {
        struct path_rule copy = *rule;
        if (is_lost(job, rule->origin))
            copy.flags |= kind_info(rule->kind)->flags & RULE_OPTIONAL;
        if (rule->kind == PATH_CHECKOUT && !(rule->flags & RULE_BEST_EFFORT)) {
            coverage_lose(
                &job->coverage, rule->origin, LOSS_WIDER,
                "the container has no /dev/fuse, so it holds only as `best-effort` would");
            copy.flags |= RULE_BEST_EFFORT;
        }
        if (rule->kind == PATH_CHECKOUT)
            coverage_note(&job->coverage, "git in the container does not know your name; set the "
                                          "GIT_AUTHOR_* and GIT_COMMITTER_* variables");
        *APPEND(job->arena, inner->paths) = copy;
    }
}

const struct compilation *full_sandbox_make(struct export_job *job)
{
    struct policy inner = *job->policy;
    inner.images.count = 0; /* the container's own files are the image's */
    restate_limits(job, &inner);
    restate_settings(job, &inner);
    restate_paths(job, &inner);
    const struct compilation *result =
        compile_resolved(job->arena, &inner, job->compilation->bundle.arch);
    if (result->bytes == NULL)
        fail("the policy cannot be compiled for a container; leave out --full-sandbox");

    /* `ambit-run` enforces whatever a bundle holds, or refuses to start. */
    for (origin_id origin = 0; origin < inner.origins.count; origin++)
        coverage_keep(&job->coverage, origin);
    if (policy_setting(&inner, SETTING_ASKS) != NULL)
        coverage_note(&job->coverage,
                      arena_format(job->arena,
                                   "a question is refused unless someone runs `ambit approve %s` "
                                   "in the container",
                                   job->config->name));
    return result;
}

void full_sandbox_assess_loopback(struct export_job *job, const char *how)
{
    FOR_EACH(rule, job->policy->hosts)
        if (rule->kind == HOST_LOCALHOST && !(rule->flags & RULE_DENY))
            coverage_lose(&job->coverage, rule->origin, LOSS_NARROWER,
                          "it leads to the container's loopback, and not to the host's");
    FOR_EACH(rule, job->policy->listens)
        coverage_lose(&job->coverage, rule->origin, LOSS_NARROWER,
                      arena_format(job->arena, "the port is on the container's loopback; %s", how));
}

static void add_option(const struct export_job *job, text_list *words, const char *option,
                       const char *value)
{
    *APPEND(job->arena, *words) = option;
    *APPEND(job->arena, *words) = value;
}

text_list full_sandbox_command(const struct export_job *job)
{
    const struct policy *policy = job->policy;
    text_list words = {0};
    *APPEND(job->arena, words) = job->config->ambit_run;
    for (size_t i = 0; i < policy->params.count; i++)
        add_option(job, &words, "--set",
                   arena_format(job->arena, "%s=%s",
                                policy_text(policy, policy->params.items[i].name),
                                job->roots.params[i].path));
    if (policy_setting(policy, SETTING_ASKS) != NULL)
        add_option(job, &words, "--name", job->config->name);
    /* The launch makes the folder, which must be the workload's own; a volume need not be. */
    if (full_sandbox_keeps_files(job))
        add_option(job, &words, "--state", FULL_SANDBOX_STATE "/state");
    add_option(job, &words, CONTAINER_POLICY_DIRECTORY "/" FULL_SANDBOX_BUNDLE, "--");
    FOR_EACH(word, job->config->command)
        *APPEND(job->arena, words) = *word;
    return words;
}
