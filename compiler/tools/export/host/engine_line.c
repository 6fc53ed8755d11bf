/*
 * The `docker` and `podman` targets write a seccomp profile, and the `run` line that uses it. Both
 * engines take the same options, except where this file and engine_mounts.c say otherwise.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "compiler/tools/export/container.h"
#include "compiler/tools/export/full_sandbox.h"
#include "compiler/tools/export/host/engine_mounts.h"
#include "compiler/tools/export/in_place.h"
#include "compiler/tools/export/profile.h"
#include "compiler/tools/export/text/document.h"
#include "compiler/tools/export/text/shell.h"
#include "enforcer/lib/base/fail.h"

#define PROFILE "seccomp.json"
#define IN_PLACE_SOURCE "in-place"
#define BUNDLE_SOURCE "sandbox"
#define STATE_SOURCE "kept"

enum {
    PERIOD_US = 100000
};

static void add_number(struct line *line, const char *option, const char *lead, uint64_t value)
{
    line_add(line, option, arena_format(line->job->arena, "%s%" PRIu64, lead, value));
}

static bool is_rootless_podman(const struct line *line)
{
    return line->podman && geteuid() != 0;
}

/* Docker refuses `--cpus` above the host's cores. The quota that it stands for is always valid. */
static void add_cpu_limit(struct line *line, uint64_t thousandths)
{
    cpu_set_t cores;
    const uint64_t count = sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
    if (thousandths <= count * 1000) {
        line_add(line, "--cpus",
                 arena_format(line->job->arena, "%" PRIu64 ".%03" PRIu64, thousandths / 1000,
                              thousandths % 1000));
        return;
    }
    add_number(line, "--cpu-period", "", PERIOD_US);
    add_number(line, "--cpu-quota", "", thousandths * (PERIOD_US / 1000));
}

static void add_cgroup_limits(struct line *line)
{
    struct export_job *job = line->job;
    const struct limit *memory = container_take_limit(job, LIMIT_MEMORY);
    const struct limit *cpu = container_take_limit(job, LIMIT_CPU);
    const struct limit *processes = container_take_limit(job, LIMIT_PROCESSES);
    if (memory != NULL) {
        add_number(line, "--memory", "", memory->value);
        add_number(line, "--memory-swap", "", memory->value);
    }
    if (cpu != NULL)
        add_cpu_limit(line, cpu->value);
    if (processes != NULL)
        add_number(line, "--pids-limit", "", processes->value);
    else if (line->podman)
        line_add(line, "--pids-limit", "-1"); /* it has a limit of its own */
    if (memory != NULL || cpu != NULL || processes != NULL)
        coverage_note(&job->coverage,
                      line->podman ? "podman only warns of a limit that it has no cgroup for"
                                   : "Docker only warns of a limit that it has no cgroup for");
}

/*
 * Root's podman would raise this limit, and fail where it may not. A launch keeps the caller's.
 * `ceiling` is the sysctl that holds the most that podman can ask for.
 */
static void keep_callers_limit(struct line *line, const char *name, int resource,
                               const char *ceiling)
{
    const uint64_t most = read_number_at(AT_FDCWD, ceiling, "");
    struct rlimit limit;
    must(getrlimit(resource, &limit), "read this process's limits");
    if (most > 0)
        line_add(line, "--ulimit",
                 arena_format(line->job->arena, "%s=%" PRIu64 ":%" PRIu64, name,
                              MIN(most, (uint64_t)limit.rlim_cur),
                              MIN(most, (uint64_t)limit.rlim_max)));
}

/* Rootless podman ignores limits on cgroup v1, so there they are left to `ambit-run`, or lost. */
static void add_limits(struct line *line)
{
    struct export_job *job = line->job;
    if (!is_rootless_podman(line) || access("/sys/fs/cgroup/cgroup.controllers", F_OK) == 0)
        add_cgroup_limits(line);
    else if (!job->config->full_sandbox)
        coverage_note(&job->coverage, "rootless podman has no cgroups here, since this host uses "
                                      "cgroup v1");
    const struct limit *files = container_take_limit(job, LIMIT_OPEN_FILES);
    const struct limit *size = container_take_limit(job, LIMIT_FILE_SIZE);
    add_number(line, "--ulimit", "core=", 0);
    if (files != NULL)
        add_number(line, "--ulimit", "nofile=", files->value);
    else if (line->podman && geteuid() == 0)
        keep_callers_limit(line, "nofile", RLIMIT_NOFILE, "/proc/sys/fs/nr_open");
    if (line->podman && geteuid() == 0)
        keep_callers_limit(line, "nproc", RLIMIT_NPROC, "/proc/sys/kernel/pid_max");
    if (size != NULL)
        add_number(line, "--ulimit", "fsize=", size->value);
}

static void join_network(struct line *line)
{
    static const char why[] = "nothing filters the network that --network names";
    struct export_job *job = line->job;
    const struct policy *policy = job->policy;
    line_add(line, "--network", job->config->network);
    if (policy_setting(policy, SETTING_SHARED_NETWORK) == NULL)
        coverage_widen_baseline(&job->coverage, "network",
                                "every host that the network reaches can be reached, on any port");
    FOR_EACH(setting, policy->settings)
        if (setting->kind == SETTING_NETWORK_DIRECT || setting->kind == SETTING_SHARED_NETWORK)
            coverage_keep(&job->coverage, setting->origin);
    FOR_EACH(rule, policy->hosts) {
        if (rule->kind == HOST_LOCALHOST && !(rule->flags & RULE_DENY))
            coverage_lose(&job->coverage, rule->origin, LOSS_NARROWER,
                          "the container's loopback does not lead to the host's");
        else
            coverage_lose(&job->coverage, rule->origin, LOSS_WIDER, why);
    }
    FOR_EACH(rule, policy->requests)
        coverage_lose(&job->coverage, rule->origin, LOSS_WIDER, why);
    FOR_EACH(rule, policy->listens) {
        line_add(line, "--publish",
                 arena_format(job->arena, "127.0.0.1:%u:%u", rule->port, rule->port));
        coverage_lose(&job->coverage, rule->origin, LOSS_WIDER,
                      "the network's other containers can reach the port too");
    }
}

/* The workload has a namespace of its own, so this network is only the gate's way out. */
static void add_network_for_gate(struct line *line)
{
    struct export_job *job = line->job;
    const char *network = job->config->network;
    if (network != NULL)
        line_add(line, "--network", network);
    else if (!policy_grants_a_host(job->policy))
        line_add(line, "--network", "none");
    if (network == NULL || strcmp(network, "host") != 0)
        full_sandbox_assess_loopback(job, "`--network host` puts it on the host's");
}

static void add_network(struct line *line)
{
    if (line->job->config->full_sandbox) {
        add_network_for_gate(line);
    } else if (line->job->config->network != NULL) {
        join_network(line);
    } else {
        line_add(line, "--network", "none");
        container_assess_offline(line->job,
                                 "the container has no network; --full-sandbox keeps the "
                                 "rule, and --network gives it one, unfiltered");
    }
}

static void add_process(struct line *line)
{
    struct export_job *job = line->job;
    const struct user *user = &job->launch.workload;
    line_add(line, "--name", job->config->name);
    line_add(line, "--hostname", "ambit");
    if (is_rootless_podman(line))
        line_add(line, "--userns", "keep-id"); /* else the caller's files would be root's inside */
    line_add(line, "--user", arena_format(job->arena, "%u:%u", user->uid, user->gid));
    line_add(line, "--workdir", line_path(line->plan->directory, ""));
    const container_variables variables = container_environment(job);
    FOR_EACH(variable, variables)
        line_add(line, "--env",
                 variable->value == NULL
                     ? variable->name
                     : arena_format(job->arena, "%s=%s", variable->name, variable->value));
}

/*
 * The kernel mounts a new /proc only where the present one is whole. Both engines' own AppArmor and
 * SELinux policies refuse mounts, and are lifted only on a host that has them.
 */
static void allow_namespaces(struct line *line)
{
    FREEING char *const apparmor =
        read_text_at(AT_FDCWD, "/sys/module/apparmor/parameters/enabled");
    line_add(line, "--security-opt", line->podman ? "unmask=/proc/*" : "systempaths=unconfined");
    if (apparmor != NULL && apparmor[0] == 'Y')
        line_add(line, "--security-opt", "apparmor=unconfined");
    if (access("/sys/fs/selinux/enforce", F_OK) == 0)
        line_add(line, "--security-opt", "label=disable");
}

static void add_full_sandbox(struct line *line)
{
    struct export_job *job = line->job;
    const struct compilation *inner = full_sandbox_make(job);
    output_add(&job->output, (struct output_node){.path = BUNDLE_SOURCE, .mode = S_IFDIR | 0755});
    output_add(&job->output,
               (struct output_node){BUNDLE_SOURCE "/" FULL_SANDBOX_BUNDLE, S_IFREG | 0644,
                                    (const char *)inner->bytes, inner->size, false});
    line_add_bind(line, line_output_path(line, BUNDLE_SOURCE), CONTAINER_POLICY_DIRECTORY, true);
    if (!full_sandbox_keeps_files(job))
        return;
    output_add(&job->output,
               (struct output_node){.path = STATE_SOURCE, .mode = S_IFDIR | 0700, .given = true});
    line_add_bind(line, line_output_path(line, STATE_SOURCE), FULL_SANDBOX_STATE, false);
}

/* The image's own entry point would run in the command's place. Podman tries the word as JSON. */
static void add_command(struct line *line)
{
    const text_list command = container_command(line->job);
    json_decref(pack_texts(command));
    json_t *program = pack("[s]", command.items[0]);
    FREEING char *const as_json = json_dumps(program, JSON_COMPACT);
    json_decref(program);
    if (as_json == NULL)
        fail("out of memory");
    const bool may_be_json = command.items[0][strspn(command.items[0], " \t\r\n")] == '[' ||
                             strstr(command.items[0], "null") != NULL;
    line_add(line, "--entrypoint", line->podman && may_be_json ? as_json : command.items[0]);
    shell_add_below(&line->text, line->job->config->image);
    for (size_t i = 1; i < command.count; i++)
        shell_add(&line->text, command.items[i]);
    buffer_add(&line->text, "\n");
}

/*
 * By default podman adds a writable /run, /tmp and /var/tmp, passes the caller's proxy variables
 * in, and prepares the container for systemd if the command's name suggests that.
 */
static const char *opening_of(bool podman)
{
    return podman ? "podman run --rm --interactive --read-only --no-healthcheck \\\n"
                    "    --read-only-tmpfs=false --http-proxy=false --systemd=false \\\n"
                    "    --image-volume ignore"
                  : "docker run --rm --interactive --read-only --no-healthcheck";
}

static void export_line(struct export_job *job, bool podman)
{
    const struct host_plan plan = host_plan_make(job, (struct host_abilities){.image = true});
    struct line line = {job, &plan, podman, {.arena = job->arena}};
    output_add_text(&job->output, PROFILE, document_json(job->arena, profile_make(job)));

    buffer_add(&line.text, opening_of(podman));
    line_add(&line, "--cap-drop", "ALL");
    line_add(&line, "--security-opt", "no-new-privileges");
    line_add(&line, "--security-opt",
             arena_format(job->arena, "seccomp=%s", line_output_path(&line, PROFILE)));
    if (job->config->full_sandbox)
        allow_namespaces(&line);
    line_add(&line, "--ipc", "none"); /* a private namespace, with no /dev/shm of the engine's */
    line_add(&line, "--cgroupns", "private");
    add_process(&line);
    add_network(&line);
    add_limits(&line);
    line_add_mounts(&line);
    if (job->config->full_sandbox) {
        add_full_sandbox(&line);
    } else if (job->config->ambit_run != NULL) {
        in_place_add_files(job, IN_PLACE_SOURCE);
        line_add_bind(&line, line_output_path(&line, IN_PLACE_SOURCE), CONTAINER_POLICY_DIRECTORY,
                      true);
    }
    add_command(&line);
    job->output.text = buffer_text(&line.text);

    container_assess_image(job);
    container_assess_rest(job);
}

void export_docker(struct export_job *job)
{
    export_line(job, false);
}

void export_podman(struct export_job *job)
{
    export_line(job, true);
}
