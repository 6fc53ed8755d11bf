/* The `docker` target writes a seccomp profile, and the `docker run` line that uses it. */
#include <inttypes.h>
#include <linux/mount.h>
#include <string.h>

#include "compiler/tools/export/container.h"
#include "compiler/tools/export/host/host_mounts.h"
#include "compiler/tools/export/in_place.h"
#include "compiler/tools/export/profile.h"
#include "compiler/tools/export/text/document.h"
#include "compiler/tools/export/text/shell.h"
#include "enforcer/lib/base/fail.h"

#define PROFILE "seccomp.json"
#define IN_PLACE_SOURCE "in-place"

struct line {
    struct export_job *job;
    const struct host_plan *plan;
    struct buffer text;
};

static void add_option(struct line *line, const char *option, const char *value)
{
    shell_add_below(&line->text, option);
    shell_add(&line->text, value);
}

static void add_number(struct line *line, const char *option, const char *lead, uint64_t value)
{
    add_option(line, option, arena_format(line->job->arena, "%s%" PRIu64, lead, value));
}

static const char *in_output(const struct line *line, const char *name)
{
    return arena_format(line->job->arena, "%s/%s", line->plan->output, name);
}

/* Docker sends paths as JSON, and would change or split one that has a character of `special`. */
static const char *checked(const char *path, const char *special)
{
    json_decref(pack("s", path));
    if (strpbrk(path, special) != NULL || has_suffix(path, " ") || has_suffix(path, "\t"))
        fail("the path `%s` cannot be spelt on Docker's command line", path);
    return path;
}

/* `--mount` takes one record of CSV. */
static const char *csv_field(struct arena *arena, const char *key, const char *path)
{
    const char *field = arena_format(arena, "%s=%s", key, checked(path, "\r\n"));
    if (strpbrk(field, ",\"") == NULL)
        return field;
    struct buffer quoted = {.arena = arena};
    for (; *field != '\0'; field++)
        buffer_add_bytes(&quoted, *field == '"' ? "\"\"" : field, *field == '"' ? 2 : 1);
    return arena_format(arena, "\"%s\"", buffer_text(&quoted));
}

/* Where the kernel cannot make submounts read-only too, Docker must refuse and not go on. */
static void add_bind(struct line *line, const char *source, const char *path, bool read_only)
{
    struct arena *arena = line->job->arena;
    add_option(line, "--mount",
               arena_format(
                   arena, "type=bind,%s,%s%s", csv_field(arena, "source", source),
                   csv_field(arena, "target", path),
                   read_only ? ",readonly,bind-recursive=readonly,bind-propagation=rprivate" : ""));
}

static void add_memory(struct line *line, const struct host_mount *mount)
{
    const struct user *user = &line->job->launch.workload;
    add_option(line, "--tmpfs",
               arena_format(line->job->arena, "%s:%s,%s,size=%" PRIu64 ",mode=%o,uid=%u,gid=%u",
                            checked(mount->path, ":"),
                            mount->attributes & MOUNT_ATTR_RDONLY ? "ro" : "rw",
                            mount->attributes & MOUNT_ATTR_NOEXEC ? "noexec" : "exec", mount->size,
                            mount->mode & 07777, user->uid, user->gid));
}

static void add_mounts(struct line *line)
{
    FOR_EACH(mount, line->plan->mounts) {
        const bool read_only = mount->attributes & MOUNT_ATTR_RDONLY;
        if (mount->kind == HOST_MEMORY)
            add_memory(line, mount);
        else if (mount->kind == HOST_FILE)
            add_bind(line, in_output(line, mount->source), mount->path, true);
        else if (mount->kind == HOST_BIND || mount->kind == HOST_PIN)
            add_bind(line, mount->source, mount->path, read_only);
        else if (mount->kind == HOST_DEVICE && !(mount->attributes & MOUNT_ATTR_NODEV))
            add_option(line, "--device",
                       arena_format(line->job->arena, "%s:rw", checked(mount->path, ":")));
    }
}

static void add_limits(struct line *line)
{
    struct export_job *job = line->job;
    const struct limit *memory = container_take_limit(job, LIMIT_MEMORY);
    const struct limit *cpu = container_take_limit(job, LIMIT_CPU);
    const struct limit *processes = container_take_limit(job, LIMIT_PROCESSES);
    const struct limit *files = container_take_limit(job, LIMIT_OPEN_FILES);
    const struct limit *size = container_take_limit(job, LIMIT_FILE_SIZE);
    if (memory != NULL) {
        add_number(line, "--memory", "", memory->value);
        add_number(line, "--memory-swap", "", memory->value);
    }
    if (cpu != NULL)
        add_option(line, "--cpus",
                   arena_format(job->arena, "%" PRIu64 ".%03" PRIu64, cpu->value / 1000,
                                cpu->value % 1000));
    if (processes != NULL)
        add_number(line, "--pids-limit", "", processes->value);
    if (memory != NULL || cpu != NULL || processes != NULL)
        coverage_note(&job->coverage, "Docker only warns of a limit that it has no cgroup for");
    add_number(line, "--ulimit", "core=", 0);
    if (files != NULL)
        add_number(line, "--ulimit", "nofile=", files->value);
    if (size != NULL)
        add_number(line, "--ulimit", "fsize=", size->value);
}

static void join_network(struct line *line)
{
    static const char why[] = "nothing filters the network that --network names";
    struct export_job *job = line->job;
    const struct policy *policy = job->policy;
    add_option(line, "--network", job->config->network);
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
        add_option(line, "--publish",
                   arena_format(job->arena, "127.0.0.1:%u:%u", rule->port, rule->port));
        coverage_lose(&job->coverage, rule->origin, LOSS_WIDER,
                      "the network's other containers can reach the port too");
    }
}

static void add_network(struct line *line)
{
    if (line->job->config->network != NULL) {
        join_network(line);
        return;
    }
    add_option(line, "--network", "none");
    container_assess_offline(line->job, "the container has no network; --network gives it one, "
                                        "unfiltered");
}

static void add_process(struct line *line)
{
    struct export_job *job = line->job;
    const struct user *user = &job->launch.workload;
    add_option(line, "--name", job->config->name);
    add_option(line, "--hostname", "ambit");
    add_option(line, "--user", arena_format(job->arena, "%u:%u", user->uid, user->gid));
    add_option(line, "--workdir", checked(line->plan->directory, ""));
    const container_variables variables = container_environment(job);
    FOR_EACH(variable, variables)
        add_option(line, "--env",
                   variable->value == NULL
                       ? variable->name
                       : arena_format(job->arena, "%s=%s", variable->name, variable->value));
}

/* The image's own entry point would run in the command's place. */
static void add_command(struct line *line)
{
    const text_list command = in_place_command(line->job, line->job->config->ambit_run);
    json_decref(pack_texts(command));
    add_option(line, "--entrypoint", command.items[0]);
    shell_add_below(&line->text, line->job->config->image);
    for (size_t i = 1; i < command.count; i++)
        shell_add(&line->text, command.items[i]);
    buffer_add(&line->text, "\n");
}

void export_docker(struct export_job *job)
{
    const struct host_plan plan = host_plan_make(job, (struct host_abilities){.image = true});
    struct line line = {job, &plan, {.arena = job->arena}};
    output_add_text(&job->output, PROFILE, document_json(job->arena, profile_make(job)));

    buffer_add(&line.text, "docker run --rm --interactive --read-only --no-healthcheck");
    add_option(&line, "--cap-drop", "ALL");
    add_option(&line, "--security-opt", "no-new-privileges");
    add_option(&line, "--security-opt",
               arena_format(job->arena, "seccomp=%s", in_output(&line, PROFILE)));
    add_option(&line, "--ipc", "none"); /* a private namespace, with no /dev/shm of Docker's */
    add_option(&line, "--cgroupns", "private");
    add_process(&line);
    add_network(&line);
    add_limits(&line);
    add_mounts(&line);
    if (job->config->ambit_run != NULL) {
        in_place_add_files(job, IN_PLACE_SOURCE);
        add_bind(&line, in_output(&line, IN_PLACE_SOURCE), IN_PLACE_DIRECTORY, true);
    }
    add_command(&line);
    job->output.text = buffer_text(&line.text);

    container_assess_image(job);
    container_assess_rest(job);
}
