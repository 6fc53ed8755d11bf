/*
 * Makes a draft, which is an overlay: the host's directory below, and above it a store of a fixed
 * size. The builder calls this. A small store is a tmpfs, and a large one is an ext4 on disk.
 *
 * The kernel trusts the image of a file system, so nobody but root may ever write to that one. It
 * is a sparse file of root's that has no name, behind a loop device that clears itself.
 */
#include <linux/loop.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <sys/xattr.h>

#include "enforcer/core/core.h"

#define IMAGES "/var/tmp"
#define MKFS "/sbin/mke2fs"

enum {
    DISK_BLOCK = 4096,
    LOOP_ATTEMPTS = 64
};

/* Where a file cannot be born without a name, as in many containers, it loses it at once. */
static int open_image(void)
{
    char name[] = IMAGES "/ambit-draft-XXXXXX";
    int image = open(IMAGES, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    if (image < 0 && errno == EOPNOTSUPP && (image = mkostemp(name, O_CLOEXEC)) >= 0)
        must(unlink(name), "unlink a draft's file");
    return image;
}

/* The program is uid 0, so that no other user can reach the image, but it has no capability. */
static int format_image(const struct launch *launch, int image)
{
    /* clang-format off */
    static const char *const words[] = {
        MKFS, "-qF", "-text4", "-b4096", "-i8192", "-m0", "-O^has_journal,^resize_inode",
        "-Enodiscard,lazy_itable_init=1", "/proc/self/fd/0", NULL};
    /* clang-format on */
    if (access(MKFS, X_OK) < 0)
        return -1;
    FREEING char *const output = identity_run(launch, AS_ROOT, words, image);
    errno = EIO;
    return output != NULL ? 0 : -1;
}

/* Direct I/O keeps a second copy of each page out of the run's memory. */
static int attach_loop(int image)
{
    const struct loop_config config = {.fd = (uint32_t)image,
                                       .block_size = DISK_BLOCK,
                                       .info.lo_flags = LO_FLAGS_AUTOCLEAR | LO_FLAGS_DIRECT_IO};
    CLOSING const int control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);
    for (int attempt = 0; control >= 0 && attempt < LOOP_ATTEMPTS; attempt++) {
        const int number = ioctl(control, LOOP_CTL_GET_FREE);
        if (number < 0)
            break;
        FREEING char *const path = format_text("/dev/loop%d", number);
        const int device = open(path, O_RDWR | O_CLOEXEC);
        if (device >= 0 && ioctl(device, LOOP_CONFIGURE, &config) == 0)
            return device;
        close_owned(&device);
        if (errno != EBUSY && errno != ENXIO) /* else another process was quicker */
            break;
    }
    return -1;
}

/* A new ext4 that is not attached yet; or -1 with errno set, and `*failed` naming the action. */
static int disk_make(const struct launch *launch, uint64_t size, const char **failed)
{
    struct statfs system;
    *failed = "use " IMAGES ", which is not on a disk";
    errno = ENOTSUP;
    if (statfs(IMAGES, &system) < 0 || system.f_type == TMPFS_MAGIC)
        return -1;
    *failed = "make a file in " IMAGES;
    CLOSING const int image = open_image();
    if (image < 0 || ftruncate(image, (off_t)(size - size % DISK_BLOCK)) < 0)
        return -1;
    *failed = "run " MKFS;
    if (format_image(launch, image) < 0)
        return -1;
    *failed = "get a loop device";
    CLOSING const int device = attach_loop(image);
    if (device < 0)
        return -1;
    *failed = "mount ext4";
    FREEING char *const source = format_text("/proc/self/fd/%d", device);
    const char *const options[] = {"source", source, "noinit_itable", NULL, "nobarrier",
                                   NULL,     NULL};
    return filesystem_make("ext4", options, MOUNT_ATTR_NODEV);
}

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
    if (usable && (!job->launch->privileged || !job->step->on_disk))
        return memory;

    const char *failed = NULL;
    const int disk = disk_make(job->launch, job->step->size, &failed);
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
    check(job, fchmod(upper, mode & (0777 | S_ISVTX)), "prepare");
    return upper;
}

/* Where the workload stands in for a user of sudo, clean-up must see its files as that user's. */
static void send_to_cleanup(const struct job *job, int upper)
{
    const struct launch *launch = job->launch;
    CLOSING int view = -1;
    if (job->step->mapped && launch->caller.uid != 0) {
        const unsigned flags = AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC;
        view = check(job, syscall(SYS_open_tree, upper, "", flags), "copy");
        idmap_apply(launch, job->step, view, 0);
    }
    channel_send(launch->descriptors[SLOT_TO_CLEANUP], MESSAGE_DESCRIPTOR, 0,
                 view >= 0 ? view : upper);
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
    const unsigned flags = MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH;
    check(job, syscall(SYS_move_mount, mount, "", on, "", flags), "mount a layer of");
}

static void unstack(const struct job *job, int mount)
{
    FREEING char *const path = format_text("/proc/self/fd/%d", mount);
    check(job, umount2(path, MNT_DETACH), "detach a layer of");
}

int draft_make(const struct launch *launch, const struct step *step, int lower, int mount_point)
{
    const struct job job = {launch, step};
    struct stat status;
    check(&job, fstat(lower, &status), "examine");

    /* The overlay checks each access against the workload's rights, and then works with these. */
    identity_use_files_as(launch, AS_ROOT);
    CLOSING const int store = make_store(&job);
    CLOSING const int upper = make_upper(&job, store, status.st_mode);
    stack(&job, lower, mount_point);
    stack(&job, store, lower);
    const int overlay = make_overlay(&job, lower, store);
    send_to_cleanup(&job, upper);
    unstack(&job, store);
    unstack(&job, lower);
    identity_use_files_as(launch, AS_CALLER);
    return overlay;
}
