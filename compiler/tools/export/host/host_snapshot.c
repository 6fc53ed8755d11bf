/*
 * This file has the planner resolve the policy on this host, and records the rules that are weaker
 * for being resolved only once.
 */
#include "compiler/tools/export/host/host_snapshot.h"

#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compiler/back/backend.h"
#include "compiler/base/launcher.h"
#include "compiler/tools/export/container.h"
#include "compiler/tools/export/host/outer_view.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/image_store.h"
#include "enforcer/lib/match/places.h"
#include "enforcer/services/plan/backing.h"
#include "enforcer/services/plan/places.h"

/* As at a launch: the caller, or whoever invoked sudo, but never root. */
static struct user choose_user(const struct export_job *job)
{
    struct user user = job->config->user;
    const char *invoker = geteuid() == 0 ? getenv("SUDO_UID") : NULL;
    const uid_t caller = invoker != NULL ? (uid_t)strtoul(invoker, NULL, 10) : geteuid();
    const bool given = user.name != NULL;
    if (!given)
        user = (struct user){.uid = caller != 0 ? caller : NOBODY_ID, .name = "user"};
    const struct passwd *entry = getpwuid(user.uid);
    if (entry != NULL)
        user.name = arena_format(job->arena, "%s", entry->pw_name);
    if (!given && geteuid() != 0)
        user.gid = getegid();
    else if (!given)
        user.gid = entry != NULL ? entry->pw_gid : user.uid;
    return user;
}

/* A kept directory becomes scratch space. A kept file lies in such space already. */
static void keeps_to_scratch(const struct export_job *job, struct bundle *bundle)
{
    __typeof__(bundle->mounts) mounts = {0};
    FOR_EACH(entry, bundle->mounts) {
        struct mount_entry copy = *entry;
        if (copy.kind == PATH_KEEP) {
            copy.kind = PATH_SCRATCH;
            copy.size = copy.size != 0 ? copy.size : kind_info(PATH_SCRATCH)->default_size;
        }
        if (!(copy.flags & RULE_FILE))
            *APPEND(job->arena, mounts) = copy;
    }
    bundle->mounts = mounts;
}

/* A container has mounts even where the policy is content with `isolation in-place`. */
static struct bundle contained_bundle(const struct export_job *job, bool image)
{
    struct bundle whole = {.policy = *job->policy, .arch = job->compilation->bundle.arch};
    struct policy *policy = &whole.policy;
    policy->settings = (__typeof__(policy->settings)){0};
    policy->texts = (__typeof__(policy->texts)){0};
    policy->guards.count = 0;
    FOR_EACH(byte, job->policy->texts)
        *APPEND(job->arena, policy->texts) = *byte;
    FOR_EACH(setting, job->policy->settings)
        if (setting->kind == SETTING_RUN_ANY)
            *APPEND(job->arena, policy->settings) = *setting;
    (void)backend_mounts(job->arena, &whole);
    for (size_t i = 0; i < whole.mounts.count; i++) /* no engine serves git, so it gets covers */
        if (whole.mounts.items[i].kind == PATH_CHECKOUT)
            ((struct mount_entry *)whole.mounts.items)[i].flags |= RULE_BEST_EFFORT;
    keeps_to_scratch(job, &whole);
    if (!image)
        return whole;

    struct bundle rest = {.policy = whole.policy, .arch = whole.arch};
    rest.policy.images.count = 0;  /* the engine has the image, and the store need not */
    if (job->config->full_sandbox) /* which makes the moves itself */
        rest.policy.places.count = rest.policy.workdirs.count = 0;
    FOR_EACH(entry, whole.mounts)
        if (entry->origin != ORIGIN_BASELINE &&
            !container_image_supplies(policy, entry->path, entry->kind))
            *APPEND(job->arena, rest.mounts) = *entry;
    return rest;
}

static void describe_launch(struct export_job *job, bool image)
{
    struct launch *launch = &job->launch;
    launch->bundle = contained_bundle(job, image);
    launch->fuse_error = ENOTSUP;
    launch->workload = choose_user(job);
    launch->caller = (struct user){.uid = geteuid(), .gid = getegid(), .name = "user"};
    launch->home = launcher_home(job->arena);
    if (job->compilation->units.list.count == 0)
        launch->options.bundle = job->config->policy;
    FOR_EACH(unit, job->compilation->units.list)
        if (S_ISREG(unit->status.st_mode))
            *APPEND(job->arena, launch->options.protects) = unit->tree->source->path;
}

static bool may_write(const struct user *user, const struct grant *grant)
{
    if (grant->owner == user->uid)
        return true;
    return (grant->mode & (grant->group == user->gid ? S_IWGRP : S_IWOTH)) != 0;
}

static void assess_grant(struct export_job *job, const struct view *view, const struct grant *grant)
{
    const struct path_verdict verdict = match_path(&view->grants, grant->path);
    const uint32_t kind = grant->entry.kind;
    const bool withholds =
        kind == PATH_HIDE ||
        (kind == PATH_DENY_RUN && match_path(&view->grants, parent_of(grant->path)).mappable);
    const bool is_in_image = grant->source != NULL && walk_is_in_image(grant->source);
    if (withholds && grant->mode == 0 && shows_host(&verdict) && !is_in_image)
        coverage_lose(&job->coverage, grant->entry.origin, LOSS_WIDER,
                      "the path does not exist now, and is not covered if the host makes it later");
    if ((kind_writes_host(kind) || kind_is_draft(kind)) && !may_write(&job->launch.workload, grant))
        coverage_lose(&job->coverage, grant->entry.origin, LOSS_NARROWER,
                      arena_format(job->arena,
                                   "it belongs to user %u, and nothing maps the workload to its "
                                   "owner; --user chooses the workload's user",
                                   grant->owner));
}

static void assess_rule(struct export_job *job, const struct view *view,
                        const struct path_rule *rule, bool image)
{
    const char *written = policy_text(job->policy, rule->path);
    const char *path = container_path(job, written);
    const struct path_verdict verdict = match_path(&view->grants, path);
    const bool narrows =
        rule->kind == PATH_HIDE || rule->kind == PATH_DENY_RUN ||
        (kind_is_read_only_tree(rule->kind) && verdict.writable && shows_host(&verdict));
    coverage_keep(&job->coverage, rule->origin);
    if (rule->kind == PATH_CHECKOUT)
        coverage_lose(&job->coverage, rule->origin, LOSS_NARROWER,
                      "git's settings are read-only, so it cannot record upstreams, remotes, "
                      "worktrees or submodules");
    if (rule->kind == PATH_KEEP)
        coverage_lose(&job->coverage, rule->origin, LOSS_NARROWER,
                      "the target has no state folder, so it is scratch space and starts empty");
    if (narrows && strchr(written, '*') != NULL)
        coverage_lose(&job->coverage, rule->origin, LOSS_WIDER,
                      "the wildcard is matched now, and misses what appears before a later run");
    if (image && rule->kind == PATH_HIDE && verdict.tree == NULL)
        coverage_lose(&job->coverage, rule->origin, LOSS_WIDER,
                      "what is in the image is not covered");
    if (image && narrows && container_image_supplies(job->policy, rule->path, rule->kind))
        coverage_lose(&job->coverage, rule->origin, LOSS_WIDER, "it lies in a writable volume");
    if (image && container_image_supplies(job->policy, rule->path, rule->kind) &&
        verdict.tree != NULL && backing_of(&verdict) == BACKING_SCRATCH &&
        strcmp(verdict.tree->path, path) != 0)
        coverage_lose(&job->coverage, rule->origin, LOSS_NARROWER,
                      "it lies in scratch space, which starts empty");
}

static void check_image_is_stored(const struct export_job *job, const struct image_rule *rule)
{
    const bool is_root = geteuid() == 0;
    FREEING char *const path = image_store_path(job->config->store, is_root, job->launch.home);
    CLOSING const int store = image_store_open(path, is_root);
    CLOSING const int image = image_use(store, policy_text(job->policy, rule->digest));
    if (image < 0)
        fail_rule(job->policy, rule->origin,
                  "the image is not in the store %s; `ambit pull` puts it there", path);
}

struct view host_snapshot(struct export_job *job, bool image)
{
    if (job->compilation->bundle.arch != ARCH_NATIVE)
        fail("the bundle is for another architecture than this host's");
    describe_launch(job, image);
    if (!image && policy_image(job->policy) != NULL)
        check_image_is_stored(job, policy_image(job->policy));
    const struct view on_host = view_resolve(&job->launch);
    const struct view view = places_view(&on_host);
    job->roots = view.roots;
    if (job->config->full_sandbox) {
        FOR_EACH(grant, view.grants)
            if (kind_writes_host(grant->entry.kind))
                assess_grant(job, &view, grant);
        return outer_view(job, &view);
    }

    FOR_EACH(rule, job->policy->paths)
        assess_rule(job, &view, rule, image);
    FOR_EACH(grant, view.grants)
        assess_grant(job, &view, grant);
    FOR_EACH(gap, view.protect_gaps)
        coverage_lose(&job->coverage, gap->entry.origin, LOSS_WIDER,
                      "what exists now is protected, but what appears later is not quarantined");
    return view;
}

const char *host_output_path(const struct export_job *job)
{
    const struct resolved_path resolved = roots_walk_argument(&job->roots, job->config->output);
    if (resolved.error == 0 || resolved.dangling)
        fail("%s exists; remove it, or name a new directory", job->config->output);
    if (resolved.error != ENOENT)
        fail("cannot make %s: %s", job->config->output, strerror(resolved.error));
    if (walk(NULL, parent_of(resolved.path)).error != 0)
        fail("cannot make %s: its parent does not exist", job->config->output);
    return resolved.path;
}
