/* This file translates the planner's steps into mounts that a container runtime can make. */
#include "compiler/tools/export/host/host_mounts.h"

#include <linux/mount.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "compiler/base/order.h"
#include "compiler/tools/export/container.h"
#include "compiler/tools/export/host/host_snapshot.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/plan/backing.h"
#include "enforcer/services/plan/places.h"
#include "enforcer/services/plan/step_list.h"

#define FILE_MASK "masks/file"
#define FIFO_MASK "masks/fifo"
#define SOCKET_MASK "masks/socket"

struct translator {
    struct export_job *job;
    struct host_abilities abilities;
    struct host_plan plan;
    step_table staging; /* the masks and generated files that the planner makes under /proc */
};

static struct path_verdict verdict_above(const struct translator *self, const char *path)
{
    return match_path(&self->plan.view.grants, parent_of(path));
}

/* Without a `source`, it is what the view shows at that path. */
static void add(struct translator *self, enum host_mount_kind kind, const struct step *step,
                const char *source)
{
    if (source == NULL)
        source = places_source(&self->plan.view, step->path);
    *APPEND(self->job->arena, self->plan.mounts) = (struct host_mount){
        kind, step->origin, step->path, source, step->mode, step->attributes, step->size};
}

/*
 * Whether the target can make this path. The root holds it, or scratch space that covers the root.
 */
static bool can_make(const struct translator *self, const char *path)
{
    struct path_verdict above = verdict_above(self, path);
    while (self->abilities.copies && backing_of(&above) == BACKING_SCRATCH)
        above = verdict_above(self, above.tree->path);
    return above.tree == NULL && !self->abilities.image;
}

/* A runtime makes a mount point that is missing, and the baseline's links in /dev. */
static void take_node(struct translator *self, struct step step)
{
    step.mapped = verdict_above(self, step.path).tree != NULL;
    if (path_within(step.path, "/proc") && strcmp(step.path, "/proc") != 0)
        *APPEND(self->job->arena, self->staging) = step;
    else if (can_make(self, step.path))
        *APPEND(self->job->arena, self->plan.nodes) = step;
    else if (S_ISLNK(step.mode) && step.origin != ORIGIN_BASELINE)
        coverage_lose(
            &self->job->coverage, step.origin, LOSS_NARROWER,
            "it is reached through a symlink that the target cannot make, so only the real "
            "path leads to it");
}

/* runsc can mount nothing but files and directories. */
static const char *mask_of(const struct export_job *job, mode_t type)
{
    if (S_ISDIR(type))
        return HOST_DIRECTORY_MASK;
    if (S_ISREG(type) || job->config->gvisor)
        return FILE_MASK;
    return S_ISFIFO(type) ? FIFO_MASK : SOCKET_MASK;
}

static void take_staged(struct translator *self, const struct step *step)
{
    FOR_EACH(node, self->staging) {
        if (strcmp(node->path, step->text) != 0)
            continue;
        const char *source = mask_of(self->job, node->mode);
        if (node->text != NULL && (node->mode & 07777) != 0) {
            source = arena_format(self->job->arena, "generated-%s", strrchr(step->path, '/') + 1);
            output_add_text(&self->job->output, source, node->text);
        }
        add(self, HOST_FILE, step, source);
    }
}

/* A bind, a draft, or a part of a draft. */
static void take_tree(struct translator *self, struct step step)
{
    struct rule_coverage *coverage = &self->job->coverage;
    const struct path_verdict above = verdict_above(self, step.path);
    if (S_ISLNK(step.mode)) {
        if (above.writable)
            coverage_lose(coverage, step.origin, LOSS_WIDER,
                          "a runtime cannot mount on a symlink, so the workload can replace it");
    } else if (S_ISCHR(step.mode) || S_ISBLK(step.mode)) {
        if (step.origin != ORIGIN_BASELINE)
            add(self, HOST_DEVICE, &step, NULL);
    } else if (step.kind != STEP_BIND && self->abilities.drafts) {
        add(self, step.kind == STEP_DRAFT ? HOST_DRAFT : HOST_REBIND, &step, NULL);
    } else {
        if (step.kind == STEP_DRAFT)
            coverage_lose(
                coverage, match_path(&self->plan.view.grants, step.path).tree->entry.origin,
                LOSS_NARROWER, "the target has no copy-on-write view, so it is read-only");
        if (step.kind != STEP_BIND)
            step.attributes |= MOUNT_ATTR_RDONLY;
        /* Without `noexec`, a bind that differs from its surroundings by that alone is needless. */
        const bool same = shows_host(&above) && step.kind != STEP_DRAFT &&
                          (backing_of(&above) == BACKING_HOST && above.writable) ==
                              !(step.attributes & MOUNT_ATTR_RDONLY);
        if (!(self->abilities.image && same))
            add(self, HOST_BIND, &step, NULL);
    }
}

static void seal(struct translator *self, const char *path)
{
    FOR_EACH(mount, self->plan.mounts)
        if (mount->kind == HOST_MEMORY && strcmp(mount->path, path) == 0)
            ((struct host_mount *)mount)->attributes |= MOUNT_ATTR_RDONLY;
}

static void take_step(struct translator *self, const struct step *step)
{
    const bool staged = step->kind == STEP_REBIND && path_within(step->text, "/proc");
    if (step->kind == STEP_NODE)
        take_node(self, *step);
    else if (step->kind == STEP_PROC)
        add(self, HOST_PROC, step, NULL);
    else if (step->kind == STEP_ALLOW || path_within(step->path, "/proc"))
        return;
    else if (step->kind == STEP_SEAL)
        seal(self, step->path);
    else if (step->kind == STEP_TMPFS && strcmp(step->path, "/") != 0)
        add(self, HOST_MEMORY, step, NULL);
    else if (step->kind == STEP_TERMINALS)
        add(self, HOST_TERMINALS, step, NULL);
    else if (staged)
        take_staged(self, step);
    else if (step->kind != STEP_TMPFS)
        take_tree(self, *step);
}

/* The name inside of a host's directory, or NULL if the workload cannot read it. */
static const char *shown_place(const struct translator *self, const char *directory)
{
    FREEING char *const place = places_find_directory(&self->plan.view, directory);
    return place == NULL ? NULL : arena_format(self->job->arena, "%s", place);
}

/* A run must not rewrite the configuration of the next, nor read the values in it. */
static void hide_output(struct translator *self)
{
    const char *place = shown_place(self, self->plan.output);
    if (place == NULL)
        return;
    const struct path_verdict verdict = match_path(&self->plan.view.grants, place);
    /* A full sandbox's directory holds no values, and a mount in a draft would stop its launch. */
    if (shows_host(&verdict) && (verdict.writable || !self->job->config->full_sandbox))
        add(self, HOST_FILE, &(struct step){.path = place, .mode = S_IFDIR, .attributes = SEALED},
            HOST_DIRECTORY_MASK);
}

static void pin(struct translator *self, origin_id origin, const char *directory)
{
    const struct path_verdict here = match_path(&self->plan.view.grants, directory);
    const uint32_t attributes = MOUNT_ATTR_NODEV | (here.mappable ? 0 : MOUNT_ATTR_NOEXEC);
    const bool in_draft = backing_of(&here) == BACKING_DRAFT;
    if (here.writable && verdict_above(self, directory).writable &&
        (backing_of(&here) == BACKING_HOST || (in_draft && self->abilities.drafts)))
        add(self, HOST_PIN,
            &(struct step){
                .origin = origin, .path = directory, .mode = S_IFDIR, .attributes = attributes},
            NULL);
}

/*
 * A launch pins the parents of what it protects. Here every mount's parents are pinned: a runtime
 * follows symlinks, so one run could otherwise redirect a mount of the next.
 */
static void pin_parents(struct translator *self)
{
    const size_t count = self->plan.mounts.count;
    for (size_t i = 0; i < count; i++) {
        const struct host_mount mount = self->plan.mounts.items[i];
        for (const char *up = parent_of(mount.path); strcmp(up, "/") != 0; up = parent_of(up))
            pin(self, mount.origin, up);
    }
}

static int compare_mounts(const void *left, const void *right)
{
    const struct host_mount *a = left;
    const struct host_mount *b = right;
    return FIRST_ORDER(strcmp(a->path, b->path), ORDER(a->kind == HOST_PIN, b->kind == HOST_PIN));
}

/* A path that has a mount needs no pin. */
static void put_in_order(struct host_plan *plan)
{
    struct host_mount *mounts = (struct host_mount *)plan->mounts.items;
    if (plan->mounts.count == 0)
        return;
    qsort(mounts, plan->mounts.count, sizeof(*mounts), compare_mounts);
    size_t kept = 1;
    for (size_t i = 1; i < plan->mounts.count; i++)
        if (mounts[i].kind != HOST_PIN || strcmp(mounts[i].path, mounts[kept - 1].path) != 0)
            mounts[kept++] = mounts[i];
    plan->mounts.count = kept;
}

/* As at a launch, a mask has the type of what it hides, and no permissions. */
static void add_masks(struct export_job *job)
{
    output_add(&job->output, (struct output_node){.path = "masks", .mode = S_IFDIR | 0755});
    output_add(&job->output, (struct output_node){.path = HOST_DIRECTORY_MASK, .mode = S_IFDIR});
    output_add(&job->output,
               (struct output_node){FILE_MASK, S_IFREG, MASK_CONTENT, strlen(MASK_CONTENT), false});
    output_add(&job->output, (struct output_node){.path = FIFO_MASK, .mode = S_IFIFO});
    output_add(&job->output, (struct output_node){.path = SOCKET_MASK, .mode = S_IFSOCK});
}

static const char *starting_directory(const struct translator *self)
{
    const struct view *view = &self->plan.view;
    const char *named = container_workdir(self->job);
    if (named != NULL)
        return named;
    const char *const choices[] = {view->roots.cwd, view->roots.home.path};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        const char *place = choices[i] != NULL ? shown_place(self, choices[i]) : NULL;
        if (place == NULL)
            continue;
        const struct path_verdict verdict = match_path(&view->grants, place);
        if (shows_host(&verdict) || strcmp(verdict.tree->path, place) == 0)
            return place;
    }
    return "/";
}

struct host_plan host_plan_make(struct export_job *job, struct host_abilities abilities)
{
    struct translator self = {job, abilities, {.view = host_snapshot(job, abilities.image)}, {0}};
    const struct path_verdict root = match_path(&self.plan.view.grants, "/");
    if (root.tree != NULL)
        fail_rule(job->policy, root.tree->entry.origin,
                  "a container has a root of its own; name the directories in it");
    self.plan.output = host_output_path(job);
    self.plan.directory = starting_directory(&self);

    add_masks(job);
    const struct layout layout = layout_view(&self.plan.view);
    FOR_EACH(step, layout.steps)
        take_step(&self, step);
    hide_output(&self);
    pin_parents(&self);
    put_in_order(&self.plan);
    if (layout.covers.count > 0 && !job->config->full_sandbox)
        coverage_note(&job->coverage,
                      "if the host replaces a hidden or protected file during a run, "
                      "nothing covers the new one");
    return self.plan;
}
