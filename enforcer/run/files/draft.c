#include "enforcer/run/files/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/run/files/disk.h"
#include "enforcer/run/files/filesystem.h"
#include "enforcer/run/files/idmap.h"
#include "enforcer/run/identity.h"

enum {
    ALWAYS_IN_MEMORY = 16 << 20,
    MOST_IN_MEMORY = 1 << 30,
    SHARE_OF_MEMORY = 4
};

struct job {
    const struct launch *launch;
    const struct step *step;
};

static int check(const struct job *job, long result, const char *action)
{
    if (result < 0)
        fail_rule(&job->launch->bundle.policy, job->step->origin, "cannot %s the draft of %s: %m",
                  action, job->step->path);
    return (int)result;
}

/* A tmpfs counts against the memory limit, so a draft gets only a share of that. */
static bool fits_in_memory(const struct job *job)
{
    const struct limit *limit = policy_limit(&job->launch->bundle.policy, LIMIT_MEMORY);
    const uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    const uint64_t memory = limit != NULL && limit->value < installed ? limit->value : installed;
    const uint64_t size = job->step->size;
    return size <= ALWAYS_IN_MEMORY || (size <= MOST_IN_MEMORY && size <= memory / SHARE_OF_MEMORY);
}

/* The overlay marks a directory that replaces one of the host's with a `user.` attribute. */
static bool holds_attributes(int store)
{
    CLOSING const int root = openat(store, ".", O_RDONLY | O_CLOEXEC);
    return fgetxattr(root, "user.probe", NULL, 0) < 0 && errno == ENODATA;
}

static int make_store(const struct job *job)
{
    const struct policy *policy = &job->launch->bundle.policy;
    const struct step in_memory = {
        .mode = S_IRWXU, .attributes = MOUNT_ATTR_NODEV, .size = job->step->size};
    const int memory = check(job, filesystem_in_memory(job->launch, &in_memory), "find room for");
    const bool usable = holds_attributes(memory);
    if (!usable && !job->launch->privileged)
        fail_rule(policy, job->step->origin,
                  "a rootless draft needs Linux 6.6, whose tmpfs holds extended attributes; start "
                  "the run through sudo, or use `write`");
    if (usable && (!job->launch->privileged || fits_in_memory(job)))
        return memory;

    const char *failed = NULL;
    const int disk = disk_make(job->step->size, &failed);
    if (disk < 0 && !usable)
        fail_rule(policy, job->step->origin,
                  "before Linux 6.6 a draft is kept on disk, but Ambit cannot %s: %m", failed);
    if (disk < 0) {
        notice("cannot %s: %m; the draft of %s is kept in memory, and counts against its limit",
               failed, job->step->path);
        return memory;
    }
    close(memory);
    return disk;
}

/* This directory stands in for the host's, so its mode is that one's and it is the workload's. */
static int make_upper(const struct job *job, int store, mode_t mode)
{
    const struct user *workload = &job->launch->workload;
    check(job, mkdirat(store, "work", S_IRWXU), "prepare");
    check(job, mkdirat(store, "upper", S_IRWXU), "prepare");
    const int upper = check(job, openat(store, "upper", O_RDONLY | O_CLOEXEC), "prepare");
    check(job, fchown(upper, workload->uid, workload->gid), "prepare");
    check(job, fchmod(upper, mode & (ACCESSPERMS | S_ISVTX)), "prepare");
    return upper;
}

/* Where the workload stands in for a user of sudo, the settler must see its files as that user's.
 */
static int upper_for_caller(const struct job *job, int upper)
{
    const struct step *step = job->step;
    if (!step->mapped || job->launch->caller.uid == 0 || job->launch->options.changes == NULL)
        return upper;
    const int view = check(
        job, open_tree(upper, "", AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC), "copy");
    struct mount_attr change = {.attr_set = MOUNT_ATTR_IDMAP,
                                .userns_fd =
                                    (uint64_t)idmap_for(job->launch, step->owner, step->group)};
    check(job, mount_setattr(view, "", AT_EMPTY_PATH, &change, sizeof(change)), "ID-map");
    close(upper);
    return view;
}

/*
 * Whatever the kernel's defaults are, every change must be a whole file at its own path in the
 * upper layer. Before Linux 6.15 a layer has to be attached while the overlay is made.
 */
static int make_overlay(const struct job *job, int lower, int store)
{
    FREEING char *const below = format_text("/proc/self/fd/%d", lower);
    FREEING char *const above = format_text("/proc/self/fd/%d/upper", store);
    FREEING char *const work = format_text("/proc/self/fd/%d/work", store);
    const char *const options[] = {"lowerdir",     below,      "upperdir",  above,      "workdir",
                                   work,           "index",    "off",       "metacopy", "off",
                                   "redirect_dir", "nofollow", "userxattr", NULL,       "volatile",
                                   NULL,           NULL};
    return check(job, filesystem_make("overlay", options, job->step->attributes),
                 "make an overlay for");
}

static void stack(const struct job *job, int mount, int on)
{
    check(job, move_mount(mount, "", on, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
          "mount a layer of");
}

static void unstack(const struct job *job, int mount)
{
    FREEING char *const path = format_text("/proc/self/fd/%d", mount);
    check(job, umount2(path, MNT_DETACH), "detach a layer of");
}

struct draft draft_make(const struct launch *launch, const struct step *step, int lower, int place)
{
    const struct job job = {launch, step};
    struct stat status;
    check(&job, fstat(lower, &status), "examine");

    /* The overlay checks each access against the workload's rights, and then works with these. */
    identity_use_files_as(launch, &(struct user){0});
    CLOSING const int store = make_store(&job);
    const int upper = make_upper(&job, store, status.st_mode);
    stack(&job, lower, place);
    stack(&job, store, lower);
    const int overlay = make_overlay(&job, lower, store);
    const struct draft draft = {overlay, upper_for_caller(&job, upper)};
    unstack(&job, store);
    unstack(&job, lower);
    identity_use_files_as(launch, &launch->caller);
    return draft;
}
