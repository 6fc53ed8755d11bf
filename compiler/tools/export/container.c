/*
 * This file works out a container's paths and variables, and assesses the rules that all targets
 * treat alike.
 */
#include "compiler/tools/export/container.h"

#include <string.h>

#include "compiler/tools/export/full_sandbox.h"
#include "compiler/tools/export/in_place.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/match/places.h"
#include "enforcer/services/plan/expand.h"

const char *container_source(const struct export_job *job, const char *path)
{
    if (path[0] != '$' && path[0] != '~')
        return path;
    const char *rest = NULL;
    const char *root = roots_start(&job->roots, path, &rest).path;
    if (*rest == '\0')
        return root;
    return arena_format(job->arena, "%s/%s", strcmp(root, "/") == 0 ? "" : root, rest);
}

/* The text is tried first, since a move knows its source only with every symlink resolved. */
const char *container_path(const struct export_job *job, const char *path)
{
    if (job->config->full_sandbox)
        return container_source(job, path);
    FOR_EACH(rule, job->policy->places) {
        const char *moved = policy_text(job->policy, rule->path);
        if (path_within(path, moved))
            return arena_format(job->arena, "%s%s",
                                container_source(job, policy_text(job->policy, rule->place)),
                                path + strlen(moved));
    }
    FREEING char *const place = roots_place(&job->roots, container_source(job, path));
    return arena_format(job->arena, "%s", place);
}

/* An absolute path is a name inside already. */
const char *container_workdir(const struct export_job *job)
{
    const struct workdir_rule *rule =
        job->config->full_sandbox ? NULL : policy_workdir(job->policy);
    const char *path = rule != NULL ? policy_text(job->policy, rule->path) : NULL;
    return path == NULL || path[0] == '/' ? path : container_path(job, path);
}

bool container_image_supplies(const struct policy *policy, text_id path, uint32_t kind)
{
    static const char *const directories[] = {"/usr",   "/bin",   "/sbin", "/lib",
                                              "/lib32", "/lib64", "/etc",  "/opt"};
    const char *text = policy_text(policy, path);
    if (kind != PATH_READ && kind != PATH_RUN && kind != PATH_LOAD)
        return false;
    if (policy_image(policy) != NULL)
        return is_command_name(text) || path_is_images(policy, text);
    FOR_EACH(rule, policy->places)
        if (path_within(text, policy_text(policy, rule->path)))
            return false;
    for (size_t i = 0; i < COUNT_OF(directories); i++)
        if (path_within(text, directories[i]))
            return true;
    return is_command_name(text) || strcmp(text, "/") == 0;
}

static const char *search_path(struct export_job *job)
{
    struct buffer path = {.arena = job->arena};
    FOR_EACH(rule, job->policy->search) {
        const char *directory = container_path(job, policy_text(job->policy, rule->path));
        if (strchr(directory, ':') != NULL)
            fail_rule(job->policy, rule->origin, "%s has a colon, which PATH cannot hold",
                      directory);
        buffer_add(&path, path.bytes.count == 0 ? "" : ":");
        buffer_add(&path, directory);
        coverage_keep(&job->coverage, rule->origin);
    }
    return buffer_text(&path);
}

container_variables container_environment(struct export_job *job)
{
    const struct policy *policy = job->policy;
    const struct container_variable fixed[] = {{"PATH", search_path(job)},
                                               {"HOME", job->launch.home},
                                               {"USER", job->launch.workload.name},
                                               {"TMPDIR", "/tmp"}};
    const bool wrapped = job->config->ambit_run != NULL;
    bool replaced[COUNT_OF(fixed)] = {false};
    container_variables all = {0};
    FOR_EACH(param, policy->params)
        coverage_keep(&job->coverage, param->origin);
    FOR_EACH(rule, policy->variables) {
        const char *name = policy_text(policy, rule->name);
        const bool passed = rule->kind == VARIABLE_PASS;
        coverage_keep(&job->coverage, rule->origin);
        /* `ambit-run` sets the workload's values itself, and finds `~` through its own HOME. */
        if (wrapped && (!passed || strcmp(name, "HOME") == 0))
            continue;
        *APPEND(job->arena, all) = (struct container_variable){
            name, passed ? NULL : roots_expand(&job->roots, policy_text(policy, rule->value))};
        for (size_t i = 0; i < COUNT_OF(fixed); i++)
            replaced[i] |= strcmp(name, fixed[i].name) == 0;
    }
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        if (!replaced[i])
            *APPEND(job->arena, all) = fixed[i];
    FOR_EACH(secret, policy->secrets) /* one variable's rules are neighbours */
        if (job->config->full_sandbox &&
            (secret == policy->secrets.items || strcmp(policy_text(policy, secret[-1].variable),
                                                       policy_text(policy, secret->variable)) != 0))
            *APPEND(job->arena, all) =
                (struct container_variable){policy_text(policy, secret->variable), NULL};
    return all;
}

text_list container_command(const struct export_job *job)
{
    return job->config->full_sandbox ? full_sandbox_command(job)
                                     : in_place_command(job, job->config->ambit_run);
}

bool container_sandbox_holds_limit(const struct export_job *job, uint32_t kind)
{
    return (job->config->ambit_run != NULL && in_place_holds_limit(kind)) ||
           (job->config->full_sandbox && kind == LIMIT_BANDWIDTH);
}

const struct limit *container_take_limit(struct export_job *job, enum limit_kind kind)
{
    const struct limit *limit = policy_limit(job->policy, kind);
    if (limit == NULL || container_sandbox_holds_limit(job, kind))
        return NULL;
    coverage_keep(&job->coverage, limit->origin);
    return limit;
}

void container_assess_image(struct export_job *job)
{
    struct rule_coverage *coverage = &job->coverage;
    const bool run_any = policy_setting(job->policy, SETTING_RUN_ANY) != NULL;
    if (job->config->full_sandbox)
        return;
    if (job->config->ambit_run == NULL)
        coverage_widen_baseline(
            coverage, "image",
            "all of the image can be read, and its variables and volumes apply; "
            "--ambit-run closes this");
    if (job->config->ambit_run == NULL && !run_any)
        coverage_widen_baseline(coverage, "run",
                                "every program in the image or in a volume can be started; "
                                "--ambit-run closes this");
    if (job->config->ambit_run != NULL && !run_any)
        coverage_widen_baseline(coverage, "loader",
                                "the image and the volumes are not `noexec`, so any readable file "
                                "can be mapped as code");
    FOR_EACH(rule, job->policy->paths)
        if (rule->kind == PATH_DENY_RUN)
            coverage_lose(coverage, rule->origin, LOSS_WIDER,
                          "the target has no `noexec` for a file");
}

void container_assess_offline(struct export_job *job, const char *why)
{
    const struct policy *policy = job->policy;
    FOR_EACH(rule, policy->hosts) {
        if (rule->flags & RULE_DENY)
            coverage_keep(&job->coverage, rule->origin);
        else
            coverage_lose(&job->coverage, rule->origin, LOSS_NARROWER, why);
    }
    FOR_EACH(rule, policy->requests)
        coverage_lose(&job->coverage, rule->origin, LOSS_NARROWER, why);
    FOR_EACH(rule, policy->listens)
        coverage_lose(&job->coverage, rule->origin, LOSS_NARROWER, why);
    FOR_EACH(setting, policy->settings)
        if (setting->kind == SETTING_NETWORK_DIRECT || setting->kind == SETTING_SHARED_NETWORK)
            coverage_lose(&job->coverage, setting->origin, LOSS_NARROWER, why);
    (void)container_take_limit(job, LIMIT_BANDWIDTH);
}

static void assess_limit(struct export_job *job, const struct limit *limit)
{
    const bool in_place_helps = in_place_holds_limit(limit->kind) && !job->config->gvisor;
    if (!job->coverage.assessed[limit->origin])
        coverage_lose(&job->coverage, limit->origin, LOSS_WIDER,
                      in_place_helps ? "the target has no such limit; --ambit-run adds it"
                                     : "the target has no such limit");
    else if (limit->grace != 0 && job->config->ambit_run == NULL)
        coverage_lose(&job->coverage, limit->origin, LOSS_NARROWER,
                      "the target gives no grace before the limit; --ambit-run adds it");
    else if ((limit->flags & RULE_KILL_LARGEST) && job->config->gvisor)
        coverage_lose(&job->coverage, limit->origin, LOSS_NARROWER,
                      "the host sees gVisor as one process, so running out ends the run");
}

/* Only the OCI export knows what runsc would make of the other rules. */
static void assess_kernel(struct export_job *job)
{
    const struct setting *isolation = policy_own_kernel(job->policy);
    if (isolation == NULL)
        return;
    if (isolation->kind == SETTING_VM)
        coverage_lose(&job->coverage, isolation->origin, LOSS_WIDER,
                      "the container is no virtual machine");
    else if (job->config->gvisor)
        coverage_keep(&job->coverage, isolation->origin);
    else
        coverage_lose(&job->coverage, isolation->origin, LOSS_WIDER,
                      "the container uses the host's kernel; `--to oci --runtime runsc` gives it "
                      "gVisor's");
}

void container_assess_rest(struct export_job *job)
{
    struct rule_coverage *coverage = &job->coverage;
    assess_kernel(job);
    if (job->config->full_sandbox)
        return;
    FOR_EACH(rule, job->policy->images)
        coverage_keep(coverage, rule->origin);
    FOR_EACH(rule, job->policy->places)
        coverage_keep(coverage, rule->origin);
    FOR_EACH(rule, job->policy->workdirs)
        coverage_keep(coverage, rule->origin);
    FOR_EACH(guard, job->policy->guards)
        coverage_lose(coverage, guard->origin, LOSS_WIDER,
                      "nothing looks at a command's arguments");
    FOR_EACH(secret, job->policy->secrets)
        coverage_lose(coverage, secret->origin, LOSS_NARROWER,
                      "there is no gate to hold the secret, so the variable is not set");
    FOR_EACH(setting, job->policy->settings) {
        if (setting->kind == SETTING_RUN_ANY || setting->kind == SETTING_IN_PLACE)
            coverage_keep(coverage, setting->origin);
        if (setting->kind == SETTING_REQUIRE_EBPF || setting->kind == SETTING_REQUIRE_SOCKET_RULES)
            coverage_lose(coverage, setting->origin, LOSS_WIDER,
                          "the container runs without this layer");
    }
    /* Names resolve to their real addresses in a container, which is what the rule is after. */
    FOR_EACH(range, job->policy->stand_in_ranges)
        coverage_keep(coverage, range->origin);
    FOR_EACH(limit, job->policy->limits)
        assess_limit(job, limit);
}
