/* This file turns a host plan into the root directory and the `mounts` array of an OCI bundle. */
#include "compiler/tools/export/host/oci_mounts.h"
#include "compiler/tools/export/container.h"

#include <inttypes.h>
#include <linux/mount.h>
#include <string.h>
#include <sys/stat.h>

#include "compiler/tools/export/in_place.h"
#include "compiler/tools/export/text/document.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/plan/step_list.h"

/* The layers of drafts and the pins lie here, under a mask. */
#define STAGING "/.ambit-stash"

struct writer {
    struct export_job *job;
    const struct host_plan *plan;
    bool rootless;
    json_t *mounts;
    size_t staged;
};

static const char *in_root(const struct writer *self, const char *path)
{
    return arena_format(self->job->arena, OCI_ROOT "%s", path);
}

static void make_directory(const struct writer *self, const char *path, bool given)
{
    output_add(&self->job->output, (struct output_node){.path = in_root(self, path),
                                                        .mode = S_IFDIR | 0755,
                                                        .given = given && !self->rootless});
}

/* Returns the mount's options, to add to. */
static json_t *add(const struct writer *self, const char *path, const char *type,
                   const char *source, uint32_t attributes)
{
    static const struct {
        uint32_t attribute;
        const char *name;
    } flags[] = {{MOUNT_ATTR_NOSUID, "nosuid"},
                 {MOUNT_ATTR_RDONLY, "ro"},
                 {MOUNT_ATTR_NODEV, "nodev"},
                 {MOUNT_ATTR_NOEXEC, "noexec"}};
    const bool binds = strcmp(type, "bind") == 0;
    json_t *options = binds ? pack("[ss]", "rbind", "rprivate") : pack("[]");
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (!((attributes | MOUNT_ATTR_NOSUID) & flags[i].attribute))
            continue;
        push(options, pack("s", flags[i].name));
        /* Under runc the plain option would miss what is mounted beneath the source. */
        if (binds && !self->job->config->gvisor)
            push(options, pack("s+", "r", flags[i].name));
    }
    push(self->mounts, pack("{ss ss ss so}", "destination", path, "type", type, "source", source,
                            "options", options));
    return options;
}

static void add_option(json_t *options, const char *name, uint64_t value)
{
    char number[24];
    (void)snprintf(number, sizeof(number), "%" PRIu64, value);
    push(options, pack("s++", name, "=", number));
}

static json_t *add_memory(const struct writer *self, const struct host_mount *mount)
{
    const struct user *user = &self->job->launch.workload;
    json_t *options = add(self, mount->path, "tmpfs", "tmpfs", mount->attributes);
    push(options, pack("s", mount->mode & S_ISVTX ? "mode=1777" : "mode=755"));
    if (mount->size == 0)
        return options;
    add_option(options, "size", mount->size);
    if (!self->rootless) {
        add_option(options, "uid", user->uid);
        add_option(options, "gid", user->gid);
    }
    return options;
}

/* The directories and links on the way to a grant are copied in, and so belong to the workload. */
static void add_scratch(const struct writer *self, const struct host_mount *mount)
{
    json_t *options = add_memory(self, mount);
    FOR_EACH(node, self->plan->nodes) {
        if (strcmp(node->path, mount->path) != 0 && path_within(node->path, mount->path)) {
            push(options, pack("s", "tmpcopyup"));
            return;
        }
    }
}

static void add_terminals(const struct writer *self, const struct host_mount *mount)
{
    static const char *const settings[] = {"newinstance", "ptmxmode=0666", "mode=0620", "max=256"};
    json_t *options = add(self, mount->path, "devpts", "devpts", mount->attributes);
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        push(options, pack("s", settings[i]));
}

static const char *staging_directory(struct writer *self)
{
    const char *path = arena_format(self->job->arena, STAGING "/%zu", self->staged++);
    make_directory(self, STAGING, false);
    make_directory(self, path, false);
    return path;
}

/*
 * An overlay with its upper layer in memory. `tmpcopyup` carries the layers' directories into the
 * tmpfs. Relative paths keep the user's out of the options. runc stands in the root's directory,
 * but beneath its mounts, so they step out and in again.
 */
static void add_draft(struct writer *self, const struct host_mount *mount)
{
    static const char *const layers[] = {"lower", "upper", "work"};
    struct arena *arena = self->job->arena;
    const char *store = staging_directory(self);
    const struct host_mount memory = {.path = store, .size = mount->size};
    push(add_memory(self, &memory), pack("s", "tmpcopyup"));
    add(self, arena_format(arena, "%s/lower", store), "bind", mount->source, MOUNT_ATTR_RDONLY);
    json_t *options = add(self, mount->path, "overlay", "overlay", mount->attributes);
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        const char *layer = arena_format(arena, "%s/%s", store, layers[i]);
        make_directory(self, layer, strcmp(layers[i], "upper") == 0);
        push(options, pack("s++", layers[i], "dir=../" OCI_ROOT, layer));
    }
    if (self->rootless)
        push(options, pack("s", "userxattr"));
}

/*
 * A directory cannot be renamed while anything is mounted on it, even out of sight. So under runc
 * it gets its mount in the staging directory, and a rename across it does not fail with EXDEV.
 */
static void add_pin(struct writer *self, const struct host_mount *mount)
{
    if (self->job->config->gvisor) {
        add(self, mount->path, "bind", mount->source, mount->attributes);
        return;
    }
    const char *place = staging_directory(self);
    add(self, place, "bind", in_root(self, mount->path), SEALED);
    add(self, place, "bind", HOST_DIRECTORY_MASK, SEALED);
}

static void add_mount(struct writer *self, const struct host_mount *mount)
{
    const bool special =
        mount->kind == HOST_DEVICE || (mount->kind == HOST_BIND && S_ISSOCK(mount->mode));
    if (special && self->job->config->gvisor) {
        coverage_lose(&self->job->coverage, mount->origin, LOSS_NARROWER,
                      "runsc passes on none of the host's devices and sockets");
        return;
    }
    switch (mount->kind) {
    case HOST_BIND:
    case HOST_DEVICE:
    case HOST_FILE:
        add(self, mount->path, "bind", mount->source, mount->attributes);
        break;
    case HOST_REBIND:
        add(self, mount->path, "bind", in_root(self, mount->path), mount->attributes);
        break;
    case HOST_PIN:
        add_pin(self, mount);
        break;
    case HOST_MEMORY:
        add_scratch(self, mount);
        break;
    case HOST_DRAFT:
        add_draft(self, mount);
        break;
    case HOST_TERMINALS:
        add_terminals(self, mount);
        break;
    case HOST_PROC:
        add(self, mount->path, "proc", "proc", mount->attributes);
        break;
    }
}

/* runc gives a tmpfs the mode of the directory beneath it. */
static void add_root(const struct writer *self)
{
    const struct host_plan *plan = self->plan;
    make_directory(self, "", false);
    FOR_EACH(node, plan->nodes) {

        mode_t mode = node->mode;
        FOR_EACH(mount, plan->mounts)
            if (mount->kind == HOST_MEMORY && strcmp(mount->path, node->path) == 0)
                mode = mount->mode;
        output_add(&self->job->output,
                   (struct output_node){in_root(self, node->path), mode, node->text,
                                        node->text == NULL ? 0 : strlen(node->text),
                                        node->mapped && !self->rootless});
    }
}

static bool mounts_within(const struct host_plan *plan, const char *directory)
{
    FOR_EACH(mount, plan->mounts)
        if (path_within(mount->path, directory))
            return true;
    return false;
}

/*
 * Runtimes size themselves by these files. A rootless runc may show the host's cgroups in place of
 * the container's, and runsc has files of its own, so neither gets the mount.
 */
static void add_cgroups(const struct writer *self)
{
    const struct policy *policy = self->job->policy;
    if (self->rootless || self->job->config->gvisor || mounts_within(self->plan, "/sys") ||
        (policy_limit(policy, LIMIT_MEMORY) == NULL && policy_limit(policy, LIMIT_CPU) == NULL))
        return;
    make_directory(self, "/sys", false);
    make_directory(self, "/sys/fs", false);
    make_directory(self, "/sys/fs/cgroup", false);
    add(self, "/sys/fs/cgroup", "cgroup", "cgroup", SEALED);
}

static void add_ambit_run(const struct writer *self)
{
    const struct resolved_path program =
        roots_walk_argument(&self->job->roots, self->job->config->ambit_run);
    if (!S_ISREG(program.mode))
        fail("--ambit-run: %s is not a file on this host", self->job->config->ambit_run);
    in_place_add_files(self->job, OCI_ROOT CONTAINER_POLICY_DIRECTORY);
    output_add_text(&self->job->output, OCI_ROOT OCI_AMBIT_RUN, "");
    add(self, OCI_AMBIT_RUN, "bind", program.path, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV);
}

json_t *oci_mounts(struct export_job *job, const struct host_plan *plan, bool rootless)
{
    struct writer self = {job, plan, rootless, pack("[]"), 0};
    add_root(&self);
    /* Under runsc, the devices on a read-only mount could not be written. */
    const uint32_t sealed = job->config->gvisor ? 0 : MOUNT_ATTR_RDONLY;
    add_memory(&self,
               &(struct host_mount){.path = "/dev", .attributes = sealed | MOUNT_ATTR_NOEXEC});
    /* Where /tmp is missing or empty, runsc would add scratch space of its own. */
    if (job->config->gvisor && !mounts_within(plan, "/tmp"))
        add(&self, "/tmp", "bind", HOST_DIRECTORY_MASK, SEALED);
    FOR_EACH(mount, plan->mounts)
        add_mount(&self, mount);
    add_cgroups(&self);
    if (self.staged > 0)
        add(&self, STAGING, "bind", HOST_DIRECTORY_MASK, SEALED);
    if (job->config->ambit_run != NULL)
        add_ambit_run(&self);
    return self.mounts;
}
