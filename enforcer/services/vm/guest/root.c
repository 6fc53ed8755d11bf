/*
 * This file makes the sandbox's root in the guest, by going through the host's steps once more.
 *
 * The file server shows the tree that those steps have built, with its covers, drafts and read-only
 * parts. But the host's kernel never sees an exec, so each mount is made again here, with its
 * `noexec` and its Landlock rule. /proc, /dev and scratch space are the guest's own.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/ruleset.h"
#include "enforcer/services/plan/step_list.h"
#include "enforcer/services/vm/guest/guest.h"

#define NEW_ROOT "/sandbox"

struct builder {
    const struct launch *launch;
    const struct plan *plan;
    const struct step *step;
    int ruleset;
    int host; /* the outer sandbox's root */
    int root; /* the new one */
    LIST(dev_t) own_devices;
};

/* A cover's file may have gone since the host laid it. The host then covers what takes its place.
 */
static int check(const struct builder *builder, long result, const char *action)
{
    if (result < 0 && !(builder->step->flags & STEP_MAY_FAIL))
        fail_rule(&builder->launch->bundle.policy, builder->step->origin,
                  "cannot %s %s in the guest: %m", action, builder->step->path);
    return (int)result;
}

static int open_in(int root, const char *path, uint64_t flags)
{
    const struct open_how how = {.flags = flags | O_NOFOLLOW | O_CLOEXEC,
                                 .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
}

static void allow(const struct builder *builder, int file)
{
    struct stat status;
    if (builder->step->access != 0 && check(builder, fstat(file, &status), "examine") == 0)
        check(builder,
              ruleset_allow(builder->ruleset, builder->launch->landlock_abi, file, status.st_mode,
                            builder->step->access),
              "add a Landlock rule for");
}

static void restrict_mount(const struct builder *builder, int mount, uint32_t attributes)
{
    struct mount_attr change = {.attr_set = attributes | MOUNT_ATTR_NOSUID};
    check(builder, syscall(SYS_mount_setattr, mount, "", AT_EMPTY_PATH, &change, sizeof(change)),
          "restrict");
}

/* Mounts a copy of what `source` names at the step's path. */
static void attach(struct builder *builder, int source, uint32_t attributes)
{
    const bool is_root = builder->root < 0;
    const int mount = check(
        builder,
        syscall(SYS_open_tree, source, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH),
        "copy the mount of");
    CLOSING const int target = is_root ? open(NEW_ROOT, O_PATH | O_CLOEXEC)
                                       : open_in(builder->root, builder->step->path, O_PATH);
    restrict_mount(builder, mount, attributes);
    if (check(builder,
              syscall(SYS_move_mount, mount, "", target, "",
                      MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
              "mount") == 0)
        allow(builder, mount);
    if (is_root)
        builder->root = mount;
    else
        close_owned(&mount);
}

/* Each of the host's mounts is one in the guest too, which the kernel makes for O_DIRECTORY. */
static void bind_host(struct builder *builder)
{
    const struct step *step = builder->step;
    const uint64_t flags = O_PATH | (S_ISDIR(step->mode) ? O_DIRECTORY : 0);
    CLOSING const int source = S_ISCHR(step->mode) ? open(step->path, O_PATH | O_CLOEXEC)
                                                   : open_in(builder->host, step->path, flags);
    if (check(builder, source, "reach") >= 0)
        attach(builder, source, step->attributes);
}

static void mount_new(struct builder *builder, const char *type, const char *options,
                      uint32_t attributes)
{
    check(builder, mount(type, "/new", type, 0, options), "make a file system for");
    CLOSING const int source = open("/new", O_PATH | O_CLOEXEC);
    struct stat status;
    check(builder, fstat(source, &status), "examine");
    *PUSH(builder->own_devices) = status.st_dev;
    attach(builder, source, attributes);
    check(builder, umount2("/new", MNT_DETACH), "make a file system for");
}

/* The bound on its files is the host's own, in core/mounts.c. */
static void mount_memory(struct builder *builder, mode_t mode, uint32_t attributes)
{
    const struct user *user = &builder->launch->workload;
    const uint64_t size = builder->step->size;
    FREEING char *const options =
        format_text("mode=%o,uid=%u,gid=%u,size=%" PRIu64 ",nr_inodes=%" PRIu64, mode & 07777,
                    user->uid, user->gid, size, size / 2048 + 4096);
    mount_new(builder, "tmpfs", options, attributes);
}

static void copy_file(const struct builder *builder, int directory, const char *name)
{
    const struct step *step = builder->step;
    CLOSING const int file =
        check(builder,
              openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, step->mode & 07777),
              "make");
    if (step->access == 0) /* it is only a mount point */
        return;
    size_t size = 0;
    CLOSING const int source = open_in(builder->host, step->path, O_RDONLY);
    FREEING char *const bytes = read_all(source, BUNDLE_MAX_SIZE, &size);
    check(builder, bytes == NULL ? -1 : write_all(file, bytes, size), "copy");
    allow(builder, file);
}

static void copy_link(const struct builder *builder, int directory, const char *name)
{
    char target[PATH_MAX] = "";
    CLOSING const int link = open_in(builder->host, builder->step->path, O_PATH);
    check(builder, readlinkat(link, "", target, sizeof(target) - 1), "read");
    check(builder, symlinkat(target, directory, name), "make");
}

static void allow_only(const struct builder *builder)
{
    CLOSING const int file =
        builder->step->access == 0 ? -1 : open_in(builder->root, builder->step->path, O_PATH);
    allow(builder, file);
}

static bool is_own(const struct builder *builder, dev_t device)
{
    FOR_EACH(own, builder->own_devices)
        if (*own == device)
            return true;
    return false;
}

/* The host has made it already, unless it lies on one of the guest's own file systems. */
static void make_node(const struct builder *builder)
{
    const struct step *step = builder->step;
    const struct user *user = &builder->launch->workload;
    const char *name = strrchr(step->path, '/') + 1;
    FREEING char *const parent = format_text("%.*s", (int)(name - step->path), step->path);
    CLOSING const int directory = check(builder, open_in(builder->root, parent, O_PATH), "reach");
    struct stat status;
    check(builder, fstat(directory, &status), "examine");
    if (!is_own(builder, status.st_dev)) {
        allow_only(builder);
        return;
    }
    if (S_ISDIR(step->mode))
        check(builder, mkdirat(directory, name, step->mode & 07777), "make");
    else if (S_ISLNK(step->mode))
        copy_link(builder, directory, name);
    else
        copy_file(builder, directory, name);
    check(builder, fchownat(directory, name, user->uid, user->gid, AT_SYMLINK_NOFOLLOW), "make");
}

static void seal(const struct builder *builder)
{
    CLOSING const int mount = open_in(builder->root, builder->step->path, O_PATH);
    restrict_mount(builder, mount, MOUNT_ATTR_RDONLY);
}

/* As step_list_pin does, but only in the guest's own scratch space, which the host cannot pin. */
static void pin(const struct builder *builder)
{
    char place[] = "/pin-XXXXXX";
    struct stat status;
    CLOSING const int directory = open_in(builder->root, builder->step->text, O_PATH);
    if (fstat(directory, &status) < 0 || !is_own(builder, status.st_dev))
        return;
    FREEING char *const source = format_text("/proc/self/fd/%d", directory);
    if (mkdtemp(place) == NULL || mount(source, place, NULL, MS_BIND, NULL) < 0 ||
        mount(place, place, NULL, MS_BIND, NULL) < 0)
        fail("cannot pin %s in the guest: %m", builder->step->text);
}

static bool is_pin(const struct step *step)
{
    return step->kind == STEP_REBIND && path_within(step->path, "/proc") &&
           !path_within(step->text, "/proc");
}

static bool is_scratch(const struct builder *builder)
{
    return builder->step->kind == STEP_TMPFS && builder->step->size != 0 &&
           !holds_kept_copy(builder->plan, builder->step);
}

/* The steps in /proc only stage the host's masks and pins. Its /proc is read-only for its own sake.
 */
static void take_step(struct builder *builder)
{
    const struct step *step = builder->step;
    if (step->kind == STEP_PROC)
        mount_new(builder, "proc", NULL,
                  match_path(&builder->plan->view.grants, step->path).writable ? INERT : SEALED);
    else if (is_pin(step))
        pin(builder);
    else if (path_within(step->path, "/proc") &&
             (step->kind != STEP_NODE || strcmp(step->path, "/proc") != 0))
        return;
    else if (step->kind == STEP_TERMINALS)
        mount_new(builder, "devpts", "ptmxmode=0666,mode=0620,max=256", step->attributes);
    else if (step->kind == STEP_NODE)
        make_node(builder);
    else if (step->kind == STEP_ALLOW)
        allow_only(builder);
    else if (step->kind == STEP_SEAL)
        seal(builder);
    else if (is_scratch(builder))
        mount_memory(builder, step->mode, step->attributes);
    else if (strcmp(step->path, "/dev") != 0)
        bind_host(builder);
    if (strcmp(step->path, "/dev") == 0 && step->kind != STEP_SEAL)
        mount_memory(builder, 0755, INERT);
}

/* The first root cannot be pivoted away, so the new one goes on top of it. */
int guest_root_build(const struct launch *launch, const struct plan *plan)
{
    struct builder builder = {.launch = launch,
                              .plan = plan,
                              .ruleset = ruleset_open(launch->landlock_abi, 0),
                              .host = must(open(GUEST_SHARE, O_PATH | O_CLOEXEC), "find the files"),
                              .root = -1};
    must(mkdir(NEW_ROOT, 0700), "make the new root");
    must(mkdir("/new", 0700), "make the new root");
    FOR_EACH(step, plan->layout.steps) {
        builder.step = step;
        take_step(&builder);
    }
    builder.step = &(struct step){.path = "/dev"};
    seal(&builder);
    must(fchdir(builder.root), "enter the new root");
    must(mount(".", "/", NULL, MS_MOVE, NULL), "change the root");
    must(chroot("."), "change the root");
    close(builder.host);
    close(builder.root);
    free(builder.own_devices.items);
    return builder.ruleset;
}
