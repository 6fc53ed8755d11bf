/*
 * This file turns the path rules into a pod's volumes and mounts, and records those that a pod
 * cannot follow.
 */
#include "compiler/tools/export/kubernetes/volumes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/tools/export/container.h"
#include "compiler/tools/export/full_sandbox.h"
#include "compiler/tools/export/kubernetes/pod_roots.h"
#include "compiler/tools/export/text/document.h"
#include "compiler/tools/export/text/name_syntax.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/match/path.h"
#include "enforcer/services/plan/places.h"

struct claim {
    const char *path;
    const char *name;
    bool used;
};

/* `path` shows the part of `volume` that lies as far below `root`. */
struct volume_mount {
    const char *path;
    const char *root;
    const char *volume;
    bool claimed;
    bool writable;
};

struct planner {
    struct export_job *job;
    json_t *volumes;
    struct grants grants;
    TABLE(struct claim) claims;
    TABLE(struct volume_mount) mounts; /* each after those that it lies in */
};

static void read_claims(struct planner *self)
{
    struct arena *arena = self->job->arena;
    FOR_EACH(given, self->job->config->claims) {
        const char *equals = strrchr(*given, '=');
        if (equals == NULL || !is_dns_name(equals + 1))
            fail("--claim %s: expected PATH=CLAIM, with a name in lower case", *given);
        const char *path = pod_path_argument(
            self->job, "--claim", arena_copy(arena, *given, (size_t)(equals - *given)), true);
        FOR_EACH(claim, self->claims)
            if (strcmp(claim->path, path) == 0 || strcmp(claim->name, equals + 1) == 0)
                fail("--claim %s: each path and each claim may be named once", *given);
        *APPEND(arena, self->claims) = (struct claim){path, equals + 1, false};
    }
}

static struct claim *claim_at(const struct planner *self, const char *path)
{
    FOR_EACH(claim, self->claims)
        if (strcmp(claim->path, path) == 0)
            return (struct claim *)claim;
    return NULL;
}

/* Returns NULL, or why a pod cannot do as the rule says. */
static const char *obstacle(const struct path_rule *rule, const char *path,
                            enum loss_effect *effect)
{
    *effect = rule->kind == PATH_HIDE || rule->kind == PATH_PROTECT ? LOSS_WIDER : LOSS_NARROWER;
    if (rule->kind == PATH_DEVICE || rule->kind == PATH_SOCKET)
        return "a restricted pod gets none of the node's devices and sockets";
    if (rule->flags & RULE_FILE)
        return "a volume is a directory, so a single file is not kept";
    if (rule->kind == PATH_HIDE)
        return "a pod cannot cover a path in a volume or in its image; keep it out of them";
    if (strchr(path, '*') != NULL || has_suffix(path, "/@"))
        return "a wildcard cannot be matched in a volume";
    if (rule->kind == PATH_PROTECT && (rule->flags & RULE_BEST_EFFORT))
        return "the path may be missing, and the kubelet would then make a directory there";
    return NULL;
}

/* A full sandbox needs only the files that it is to show, and makes the other mounts itself. */
static bool shapes_volumes(const struct export_job *job, uint32_t kind)
{
    if (job->config->full_sandbox &&
        (kind_is_denial(kind) || kind_is_scratch(kind) || kind == PATH_CHECKOUT))
        return false;
    return kind != PATH_RUN && kind != PATH_LOAD && kind != PATH_DENY_RUN;
}

/* The rules that a pod can follow, as grants for `match_path`, each at its place. */
static void collect_grants(struct planner *self)
{
    struct export_job *job = self->job;
    FOR_EACH(rule, job->policy->paths) {
        const char *path = container_source(job, policy_text(job->policy, rule->path));
        enum loss_effect effect = LOSS_WIDER;
        coverage_keep(&job->coverage, rule->origin);
        if (!shapes_volumes(job, rule->kind) || obstacle(rule, path, &effect) != NULL)
            continue;
        *APPEND(job->arena, self->grants) = (struct grant){
            .path = path,
            .entry = {rule->origin, rule->path, 0, rule->kind, rule->flags, 0, rule->size}};
    }
    if (self->grants.count > 0)
        qsort((void *)self->grants.items, self->grants.count, sizeof(struct grant), grant_compare);
    self->grants = places_view(&(struct view){.roots = job->roots, .grants = self->grants}).grants;
}

static const struct volume_mount *mount_over(const struct planner *self, const char *path)
{
    for (size_t i = self->mounts.count; i-- > 0;)
        if (path_within(path, self->mounts.items[i].path))
            return &self->mounts.items[i];
    return NULL;
}

/* A directory that is a mount point cannot be renamed, to take a path away from its mount. */
static void add_mount(struct planner *self, struct volume_mount mount)
{
    struct arena *arena = self->job->arena;
    const struct volume_mount *over = mount_over(self, mount.path);
    if (over != NULL && over->claimed && over->writable) {
        struct volume_mount pin = *over;
        for (const char *end = mount.path + strlen(pin.path);
             (end = strchr(end + 1, '/')) != NULL;) {
            pin.path = arena_copy(arena, mount.path, (size_t)(end - mount.path));
            *APPEND(arena, self->mounts) = pin;
        }
    }
    *APPEND(arena, self->mounts) = mount;
}

static void add_volume(struct planner *self, const struct grant *tree, json_t *source,
                       bool writable)
{
    const bool claimed = json_object_get(source, "claimName") != NULL;
    const char *name = arena_format(self->job->arena, "%s-%zu", claimed ? "claim" : "scratch",
                                    json_array_size(self->volumes) + 1);
    if (strcmp(tree->path, "/") == 0)
        fail_rule(self->job->policy, tree->entry.origin,
                  "a container has a root of its own; name the directories in it");
    push(self->volumes,
         pack("{ss so}", "name", name, claimed ? "persistentVolumeClaim" : "emptyDir", source));
    add_mount(self, (struct volume_mount){tree->path, tree->path, name, claimed, writable});
}

static void add_claim(struct planner *self, const struct grant *tree, bool writable)
{
    struct export_job *job = self->job;
    struct claim *claim = claim_at(self, tree->path);
    if (claim == NULL)
        fail_rule(job->policy, tree->entry.origin,
                  "a restricted pod has no host paths; name a volume with --claim %s=CLAIM",
                  tree->path);
    claim->used = true;
    add_volume(self, tree, pack("{ss}", "claimName", claim->name), writable);
}

static void add_mounts_for(struct planner *self, const char *path)
{
    struct export_job *job = self->job;
    const struct path_verdict verdict = match_path(&self->grants, path);
    const struct volume_mount *over = mount_over(self, path);
    const struct grant *tree = verdict.tree;
    if (tree == NULL)
        return;
    const bool starts_here = strcmp(tree->path, path) == 0;
    const bool writable = verdict.writable && !kind_is_draft(tree->entry.kind);
    const bool in_claim = over != NULL && over->claimed;
    const bool needless = (tree->entry.flags & RULE_OPTIONAL) ||
                          container_image_supplies(job->policy, tree->entry.path, tree->entry.kind);
    if (starts_here && kind_is_draft(tree->entry.kind) && !job->config->full_sandbox)
        coverage_lose(&job->coverage, tree->entry.origin, LOSS_NARROWER,
                      "the target has no copy-on-write view, so it is read-only");

    const bool keeps = starts_here && tree->entry.kind == PATH_KEEP;
    const bool in_memory =
        kind_is_scratch(tree->entry.kind) && !(keeps && claim_at(self, path) != NULL);
    if (keeps && in_memory)
        coverage_lose(&job->coverage, tree->entry.origin, LOSS_NARROWER,
                      "it is scratch space and starts empty, unless --claim names a volume for it");
    else if (keeps && tree->entry.size != 0)
        coverage_lose(&job->coverage, tree->entry.origin, LOSS_WIDER,
                      "the claim's own size applies in place of the rule's");

    if (starts_here && in_memory) {
        const uint64_t bytes =
            tree->entry.size != 0 ? tree->entry.size : kind_info(PATH_SCRATCH)->default_size;
        const char *size = arena_format(job->arena, "%" PRIu64, bytes);
        add_volume(self, tree, pack("{ss ss}", "medium", "Memory", "sizeLimit", size), writable);
    } else if (starts_here && (claim_at(self, path) != NULL || !(in_claim || needless))) {
        add_claim(self, tree, writable);
    } else if (over != NULL && over->writable != writable &&
               (in_claim || kind_is_scratch(tree->entry.kind))) {
        add_mount(self, (struct volume_mount){path, over->root, over->volume, in_claim, writable});
    }
}

/* In a writable volume, a `read` or `scratch` that is left out leaves more to the workload. */
static void assess_obstacles(const struct planner *self)
{
    struct export_job *job = self->job;
    FOR_EACH(rule, job->policy->paths) {
        const char *path = container_path(job, policy_text(job->policy, rule->path));
        const struct volume_mount *over = mount_over(self, path);
        enum loss_effect effect = LOSS_WIDER;
        const char *why = shapes_volumes(job, rule->kind) ? obstacle(rule, path, &effect) : NULL;
        const bool from_image = container_image_supplies(job->policy, rule->path, rule->kind);
        const bool is_code = kind_is_code(rule->kind);
        if ((from_image || (is_code && !(rule->flags & RULE_OPTIONAL))) && over != NULL &&
            !over->claimed && strcmp(over->root, path) != 0)
            coverage_lose(&job->coverage, rule->origin, LOSS_NARROWER,
                          "it lies in scratch space, which starts empty");
        /* A full sandbox matches a wildcard itself, in the volume that holds it. */
        if (why == NULL || (job->config->full_sandbox && over != NULL && kind_is_tree(rule->kind) &&
                            (over->writable || !kind_writes_host(rule->kind))))
            continue;
        if (!kind_writes_host(rule->kind) && kind_is_tree(rule->kind) && rule->kind != PATH_KEEP &&
            over != NULL && over->writable)
            effect = LOSS_WIDER;
        else if (from_image)
            continue;
        coverage_lose(&job->coverage, rule->origin, effect, why);
    }
}

static void add_state_volume(struct planner *self)
{
    struct export_job *job = self->job;
    const struct grant folder = {.path = FULL_SANDBOX_STATE};
    if (claim_at(self, folder.path) != NULL) {
        add_claim(self, &folder, true);
        return;
    }
    add_volume(self, &folder, pack("{}"), true);
    FOR_EACH(rule, job->policy->paths)
        if (rule->kind == PATH_KEEP)
            coverage_lose(&job->coverage, rule->origin, LOSS_NARROWER,
                          "it starts empty, unless --claim " FULL_SANDBOX_STATE
                          "=CLAIM names a volume for the state folder");
}

void pod_add_volumes(struct export_job *job, json_t *volumes, json_t *mounts)
{
    struct planner self = {.job = job, .volumes = volumes};
    read_claims(&self);
    collect_grants(&self);
    FOR_EACH(grant, self.grants)
        if (grant == self.grants.items || strcmp(grant[-1].path, grant->path) != 0)
            add_mounts_for(&self, grant->path);
    if (job->config->full_sandbox && full_sandbox_keeps_files(job))
        add_state_volume(&self);
    FOR_EACH(claim, self.claims)
        if (!claim->used)
            fail("--claim: no `read`, `write`, `draft` or `keep` rule grants %s", claim->path);
    assess_obstacles(&self);
    if (mount_over(&self, "/dev/shm") == NULL && job->config->ambit_run == NULL)
        coverage_widen_baseline(&job->coverage, "scratch", "every pod can write to a /dev/shm");

    FOR_EACH(mount, self.mounts) {
        json_t *item = pack("{ss ss sb}", "name", mount->volume, "mountPath", mount->path,
                            "readOnly", !mount->writable);
        if (strcmp(mount->path, mount->root) != 0)
            put(item, "subPath", pack("s", mount->path + strlen(mount->root) + 1));
        push(mounts, item);
    }
}
