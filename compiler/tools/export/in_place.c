/*
 * This file restates a policy with `isolation in-place`, and compiles it for the `ambit-run` inside
 * a container.
 */
#include "compiler/tools/export/in_place.h"

#include <string.h>

#include "compiler/base/diagnostics_report.h"
#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/front/syscalls/catalog.h"
#include "compiler/front/values/identifier.h"
#include "compiler/front/values/quantity.h"
#include "compiler/tools/export/container.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/match/path_kinds.h"

bool in_place_holds_limit(uint32_t kind)
{
    return kind == LIMIT_TIME || kind == LIMIT_OUTPUT || kind == LIMIT_OPEN_FILES ||
           kind == LIMIT_FILE_SIZE;
}

static void add_line(struct buffer *text, const char *start, const char *middle, const char *end)
{
    buffer_add(text, arena_format(text->arena, "%s%s%s\n", start, middle, end));
}

static void repeat(const struct export_job *job, struct buffer *text, origin_id origin)
{
    add_line(text, origin_rule(job->policy, origin), "", "");
}

static bool is_moved(const struct export_job *job, const char *path)
{
    return strcmp(container_path(job, path), container_source(job, path)) != 0;
}

/* The container has made the moves, so a path that `at` takes along is spelt as it is inside. */
static const char *quoted(const struct export_job *job, text_id path)
{
    const char *text = policy_text(job->policy, path);
    return word_quoted(job->arena, is_moved(job, text) ? container_path(job, text) : text);
}

/* A parameter must exist, and one may not when `at` has moved all that the policy grants in it. */
static bool needs_param(const struct export_job *job, const struct param *param)
{
    const struct policy *policy = job->policy;
    const char *name = policy_text(policy, param->name);
    const char *root = arena_format(job->arena, "$%s", name);
    bool is_needed = policy->places.count == 0;
    FOR_EACH(rule, policy->paths) {
        const char *path = policy_text(policy, rule->path);
        is_needed |= path_within(path, root) && !is_moved(job, path) &&
                     kind_info(rule->kind)->role != ROLE_DENIAL;
    }
    FOR_EACH(rule, policy->search)
        is_needed |= path_within(policy_text(policy, rule->path), root) &&
                     !is_moved(job, policy_text(policy, rule->path));
    FOR_EACH(rule, policy->variables)
        is_needed |= strstr(policy_text(policy, rule->value),
                            arena_format(job->arena, "${%s}", name)) != NULL;
    return is_needed;
}

static bool lies_in_any(const char *path, text_list trees)
{
    FOR_EACH(tree, trees)
        if (path_within(path, *tree))
            return true;
    return false;
}

/* Landlock cannot take a right away beneath a grant. That is left to the container's mounts. */
static void add_paths(struct export_job *job, struct buffer *text)
{
    const struct policy *policy = job->policy;
    text_list writable = {0};
    FOR_EACH(rule, policy->paths)
        if (kind_is_tree(rule->kind) && kind_info(rule->kind)->writable)
            *APPEND(job->arena, writable) = container_path(job, policy_text(policy, rule->path));

    FOR_EACH(rule, policy->paths) {
        const char *path = container_path(job, policy_text(policy, rule->path));
        if (rule->kind == PATH_SOCKET)
            coverage_lose(&job->coverage, rule->origin, LOSS_NARROWER,
                          "`ambit-run` in place refuses Unix sockets");
        const bool is_tree = kind_is_tree(rule->kind);
        const struct path_kind_info *kind =
            kind_info(is_tree && kind_info(rule->kind)->writable ? PATH_WRITE : rule->kind);
        if (kind->in_place && !(rule->flags & RULE_FILE) &&
            !(is_tree && !kind->writable && lies_in_any(path, writable)))
            add_line(text, arena_format(job->arena, "%s ", kind->name), quoted(job, rule->path),
                     rule->flags & RULE_OPTIONAL ? " optional" : "");
    }

    static const char *const generated[] = {"/etc/passwd", "/etc/group", "/etc/hosts",
                                            "/etc/nsswitch.conf", "/etc/resolv.conf"};
    for (size_t i = 0; i < COUNT_OF(generated); i++)
        if (!lies_in_any(generated[i], writable))
            add_line(text, "read ", generated[i], " optional");
}

static void add_search_path(const struct export_job *job, struct buffer *text)
{
    const char *lead = "path ";
    FOR_EACH(directory, job->policy->search) {
        if (directory->origin == ORIGIN_BASELINE)
            continue;
        buffer_add(text, lead);
        buffer_add(text, quoted(job, directory->path));
        lead = ", ";
    }
    buffer_add(text, lead[0] == ',' ? "\n" : "");
}

/* In place these are closed for the host's sake. A container has IPC and mounts of its own. */
static void add_syscalls(const struct export_job *job, struct buffer *text)
{
    static const char *const reopened[][2] = {
        {"@ipc", "shmget"}, {"truncate", "truncate"}, {"openat2", "openat2"}};
    FOR_EACH(rule, job->policy->syscalls)
        repeat(job, text, rule->origin);
    for (size_t i = 0; i < COUNT_OF(reopened); i++)
        if (policy_setting(job->policy, SETTING_IN_PLACE) == NULL &&
            syscall_decide(job->policy, reopened[i][1]).verdict != SYSCALL_REFUSED)
            add_line(text, "syscall ", reopened[i][0], "");
}

static void add_limits(struct export_job *job, struct buffer *text)
{
    FOR_EACH(limit, job->policy->limits) {
        const bool sampled = (limit->kind == LIMIT_CPU_TIME || limit->kind == LIMIT_PROCESSES) &&
                             !job->coverage.assessed[limit->origin];
        if (!sampled && !in_place_holds_limit(limit->kind))
            continue;
        const struct limit_format *format = &limit_formats[limit->kind];
        add_line(text, arena_format(job->arena, "limit %s ", format->name),
                 limit_spelling(job->arena, limit), sampled ? " best-effort" : "");
        coverage_keep(&job->coverage, limit->origin);
        if (sampled && !(limit->flags & RULE_BEST_EFFORT))
            coverage_lose(&job->coverage, limit->origin, LOSS_WIDER,
                          "with no cgroup, `ambit-run` applies it only as `best-effort` would");
    }
}

static const char *restate(struct export_job *job)
{
    const struct policy *policy = job->policy;
    const bool offline = policy_setting(policy, SETTING_IN_PLACE) != NULL &&
                         policy_setting(policy, SETTING_SHARED_NETWORK) == NULL;
    struct buffer text = {.arena = job->arena};
    add_line(&text, "ambit 1\n# Written by `ambit export`. It relies on the container's mounts.\n",
             "isolation in-place", offline ? "" : " shared-network");
    FOR_EACH(param, policy->params)
        if (needs_param(job, param))
            add_line(&text, "param ", policy_text(policy, param->name), "");
    add_paths(job, &text);
    if (policy_setting(policy, SETTING_RUN_ANY) != NULL)
        add_line(&text, "run any", "", "");
    add_search_path(job, &text);
    FOR_EACH(variable, policy->variables)
        repeat(job, &text, variable->origin);
    add_syscalls(job, &text);
    add_limits(job, &text);
    return buffer_text(&text);
}

struct in_place in_place_make(struct export_job *job)
{
    const char *text = restate(job);
    const struct compilation *result = compile_text(job->arena, IN_PLACE_POLICY, text, strlen(text),
                                                    job->compilation->bundle.arch);
    if (result->bytes == NULL) {
        report_errors(&result->diagnostics, stderr);
        fail("the policy cannot be restated for `isolation in-place`; leave out --ambit-run");
    }
    coverage_note(&job->coverage,
                  "`ambit-run` in place needs Landlock, and refuses Unix sockets and "
                  "new terminals");
    return (struct in_place){text, result->bytes, result->size};
}

void in_place_add_files(struct export_job *job, const char *directory)
{
    const struct in_place made = in_place_make(job);
    output_add(&job->output, (struct output_node){.path = directory, .mode = S_IFDIR | 0755});
    output_add_text(&job->output, arena_format(job->arena, "%s/" IN_PLACE_POLICY, directory),
                    made.text);
    output_add(&job->output,
               (struct output_node){arena_format(job->arena, "%s/" IN_PLACE_BUNDLE, directory),
                                    S_IFREG | 0644, (const char *)made.bundle, made.size, false});
}

text_list in_place_command(const struct export_job *job, const char *program)
{
    if (program == NULL)
        return job->config->command;
    text_list words = {0};
    *APPEND(job->arena, words) = program;
    FOR_EACH(param, job->policy->params) {
        const char *name = policy_text(job->policy, param->name);
        if (!needs_param(job, param))
            continue;
        *APPEND(job->arena, words) = "--set";
        *APPEND(job->arena, words) = arena_format(
            job->arena, "%s=%s", name, container_path(job, arena_format(job->arena, "$%s", name)));
    }
    *APPEND(job->arena, words) = CONTAINER_POLICY_DIRECTORY "/" IN_PLACE_BUNDLE;
    *APPEND(job->arena, words) = "--";
    FOR_EACH(word, job->config->command)
        *APPEND(job->arena, words) = *word;
    return words;
}
