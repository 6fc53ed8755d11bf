/*
 * The `oci` target writes a bundle directory for runc or runsc, whose root is made of this host's
 * files.
 */
#include <linux/mount.h>
#include <stdlib.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "compiler/tools/export/container.h"
#include "compiler/tools/export/host/oci_mounts.h"
#include "compiler/tools/export/in_place.h"
#include "compiler/tools/export/profile.h"
#include "compiler/tools/export/text/document.h"
#include "compiler/tools/export/text/shell.h"
#include "enforcer/lib/base/fail.h"

enum {
    PERIOD_US = 100000,
    SHORTEST_QUOTA_US = 1000
};

static json_t *environment(struct export_job *job)
{
    const container_variables variables = container_environment(job);
    struct buffer copied = {.arena = job->arena};
    json_t *list = pack("[]");
    FOR_EACH(variable, variables) {
        const char *value = variable->value != NULL ? variable->value : getenv(variable->name);
        if (value != NULL)
            push(list, pack("s++", variable->name, "=", value));
        if (value != NULL && variable->value == NULL)
            buffer_add(&copied, arena_format(job->arena, " %s", variable->name));
    }
    if (copied.bytes.count > 0)
        coverage_note(&job->coverage,
                      arena_format(job->arena, "config.json holds today's values of%s",
                                   buffer_text(&copied)));
    return list;
}

static json_t *rlimit(const char *type, uint64_t value)
{
    return pack("{ss sI sI}", "type", type, "soft", (json_int_t)value, "hard", (json_int_t)value);
}

static json_t *rlimits(struct export_job *job)
{
    const struct limit *files = container_take_limit(job, LIMIT_OPEN_FILES);
    const struct limit *size = container_take_limit(job, LIMIT_FILE_SIZE);
    json_t *list = pack("[o]", rlimit("RLIMIT_CORE", 0));
    if (files != NULL)
        push(list, rlimit("RLIMIT_NOFILE", files->value));
    if (size != NULL)
        push(list, rlimit("RLIMIT_FSIZE", size->value));
    return list;
}

/* A rootless runc stops at a limit that it has no cgroup for, which `best-effort` must not do. */
static const struct limit *cgroup_limit(struct export_job *job, enum limit_kind kind, bool rootless)
{
    const struct limit *limit = container_take_limit(job, kind);
    const char *why = NULL;
    if (limit != NULL && rootless && (limit->flags & RULE_BEST_EFFORT))
        why = "rootless, a runtime has nothing to apply in place of a cgroup";
    if (limit != NULL && job->config->gvisor && kind == LIMIT_PROCESSES)
        why = "runsc's cgroup counts the threads of its kernel, not the workload's";
    if (why == NULL)
        return limit;
    coverage_lose(&job->coverage, limit->origin, LOSS_WIDER, why);
    return NULL;
}

static json_t *device_rules(const struct host_plan *plan)
{
    json_t *rules = pack("[{sb ss}]", "allow", false, "access", "rwm");
    FOR_EACH(mount, plan->mounts) {
        struct stat status;
        if (mount->kind != HOST_DEVICE || (mount->attributes & MOUNT_ATTR_NODEV))
            continue;
        must(stat(mount->path, &status), "examine a device");
        push(rules,
             pack("{sb ss sI sI ss}", "allow", true, "type", S_ISBLK(mount->mode) ? "b" : "c",
                  "major", (json_int_t)major(status.st_rdev), "minor",
                  (json_int_t)minor(status.st_rdev), "access", "rw"));
    }
    return rules;
}

static json_t *resources(struct export_job *job, const struct host_plan *plan, bool rootless)
{
    const struct limit *memory = cgroup_limit(job, LIMIT_MEMORY, rootless);
    const struct limit *cpu = cgroup_limit(job, LIMIT_CPU, rootless);
    const struct limit *processes = cgroup_limit(job, LIMIT_PROCESSES, rootless);
    json_t *all = pack("{}");
    if (memory != NULL)
        put(all, "memory",
            pack("{sI sI}", "limit", (json_int_t)memory->value, "swap", (json_int_t)memory->value));
    if (cpu != NULL) {
        const json_int_t share = (json_int_t)cpu->value;
        const json_int_t period =
            share * (PERIOD_US / 1000) < SHORTEST_QUOTA_US ? 10 * PERIOD_US : PERIOD_US;
        put(all, "cpu", pack("{sI sI}", "quota", share * (period / 1000), "period", period));
    }
    if (processes != NULL)
        put(all, "pids", pack("{sI}", "limit", (json_int_t)processes->value));
    if (rootless && json_object_size(all) > 0)
        coverage_note(&job->coverage, "runc will refuse to start without a delegated cgroup");
    if (!rootless && !job->config->gvisor)
        put(all, "devices", device_rules(plan));
    return all;
}

static json_t *own_id_as_root(unsigned id)
{
    return pack("[{si sI si}]", "containerID", 0, "hostID", (json_int_t)id, "size", 1);
}

static json_t *linux_section(struct export_job *job, const struct host_plan *plan, bool rootless)
{
    static const char *const types[] = {"mount", "pid", "network", "ipc", "uts", "cgroup"};
    json_t *namespaces = pack("[]");
    for (size_t i = 0; i < COUNT_OF(types); i++)
        push(namespaces, pack("{ss}", "type", types[i]));
    json_t *section =
        pack("{so so}", "namespaces", namespaces, "resources", resources(job, plan, rootless));
    if (rootless) {
        push(namespaces, pack("{ss}", "type", "user"));
        put(section, "uidMappings", own_id_as_root(geteuid()));
        put(section, "gidMappings", own_id_as_root(getegid()));
    }
    /* With no path, runsc would leave its caller's cgroup, and the limits of that. */
    if (job->config->gvisor)
        put(section, "cgroupsPath", pack("s+", "runsc-", job->config->name));
    put(section, "seccomp", profile_make(job));
    return section;
}

static json_t *process_section(struct export_job *job, const struct host_plan *plan, bool rootless)
{
    const struct user user = rootless ? (struct user){0} : job->launch.workload;
    const text_list command =
        in_place_command(job, job->config->ambit_run != NULL ? OCI_AMBIT_RUN : NULL);
    return pack("{so so ss s{sI sI} sb s{s[] s[] s[] s[] s[]} so}", "args", pack_texts(command),
                "env", environment(job), "cwd", plan->directory, "user", "uid",
                (json_int_t)user.uid, "gid", (json_int_t)user.gid, "noNewPrivileges", true,
                "capabilities", "bounding", "effective", "inheritable", "permitted", "ambient",
                "rlimits", rlimits(job));
}

/* `noexec` is all that bounds commands here, and it knows no difference between run and load. */
static void assess_commands(struct export_job *job, const struct grants *grants)
{
    FOR_EACH(grant, *grants) {
        const struct path_verdict verdict = match_path(grants, grant->path);
        if (grant->entry.kind == PATH_LOAD && verdict.mappable && !verdict.runnable &&
            job->config->ambit_run == NULL)
            coverage_lose(&job->coverage, grant->entry.origin, LOSS_WIDER,
                          "a program that lies there can also be started");
        if (grant->entry.kind == PATH_DENY_RUN && job->config->gvisor)
            coverage_lose(&job->coverage, grant->entry.origin, LOSS_WIDER,
                          "under runsc, the loader can still start it");
    }
    if (job->config->gvisor && grants->run_any == NULL)
        coverage_widen_baseline(&job->coverage, "loader",
                                "runsc lets any readable file be mapped as code, so the loader can "
                                "start a program that has no `run` rule");
}

/*
 * With directfs, which is its default, runsc empties a file on a read-only mount that is opened
 * with O_TRUNC. Only a flag turns that off, and older releases, which have no directfs, reject the
 * flag.
 */
#define WITHOUT_DIRECTFS "$(runsc flags 2>&1 | sed -n 's/^ *-directfs$/--directfs=false/p')"

static const char *start_command(const struct export_job *job, const struct host_plan *plan)
{
    struct buffer line = {.arena = job->arena};
    buffer_add(&line, job->config->gvisor ? "runsc --oci-seccomp --network=none " WITHOUT_DIRECTFS
                                            " run --bundle"
                                          : "runc run --bundle");
    shell_add(&line, plan->output);
    shell_add(&line, job->config->name);
    buffer_add(&line, "\n");
    return buffer_text(&line);
}

static void check_rootless(const struct export_config *config)
{
    if (config->gvisor)
        fail("a bundle for runsc is made to be run by root, so export it as root");
    if (config->user.name != NULL)
        fail("a rootless container runs as its caller; only root can choose --user");
    if (config->ambit_run != NULL)
        fail("a rootless container has no user but 0, and `ambit-run` starts no workload as 0; "
             "export as root, or leave out --ambit-run");
}

void export_oci(struct export_job *job)
{
    const bool rootless = geteuid() != 0;
    if (rootless)
        check_rootless(job->config);
    if (job->config->gvisor && job->config->ambit_run != NULL)
        fail("runsc has no Landlock, which --ambit-run needs");

    const bool runc = !job->config->gvisor;
    const struct host_plan plan =
        host_plan_make(job, (struct host_abilities){.drafts = runc, .copies = runc});
    json_t *process = process_section(job, &plan, rootless);
    json_t *system = linux_section(job, &plan, rootless);
    json_t *config = pack("{ss ss s{ss sb} so so so}", "ociVersion", "1.0.2", "hostname", "ambit",
                          "root", "path", OCI_ROOT, "readonly", true, "process", process, "mounts",
                          oci_mounts(job, &plan, rootless), "linux", system);
    /*
     * runsc ignores the profile unless it is told otherwise, here or by a flag. It refuses a flag
     * that it does not know, and so a bundle whose losses were judged for runc.
     */
    put(config, "annotations",
        pack("{ss}", runc ? "dev.gvisor.flag.exported-for-runc" : "dev.gvisor.flag.oci-seccomp",
             "true"));
    output_add_text(&job->output, "config.json", document_json(job->arena, config));
    job->output.text = start_command(job, &plan);
    if (!runc)
        coverage_note(
            &job->coverage,
            "runsc makes the workload's user the owner of its three standard streams, and never "
            "undoes that; give it pipes, and not files, a terminal or /dev/null");

    assess_commands(job, &plan.view.grants);
    container_assess_offline(job, "the container has no network but its own loopback");
    container_assess_rest(job);
}
