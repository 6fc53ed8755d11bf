/*
 * The kernel trusts the image of a file system, so nobody but root may ever write to this one: it
 * is a sparse file of root's that has no name, behind a loop device that clears itself.
 */
#include "enforcer/run/files/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/loop.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/run/files/filesystem.h"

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

/* The program gets nothing of the caller's: no argument, no variable and no search path. */
static int format_image(int image)
{
    static const char *const command[] = {MKFS,
                                          "-qF",
                                          "-text4",
                                          "-b4096",
                                          "-i8192",
                                          "-m0",
                                          "-O^has_journal,^resize_inode",
                                          "-Enodiscard,lazy_itable_init=1",
                                          "/proc/self/fd/0",
                                          NULL};
    int status = 0;
    if (access(MKFS, X_OK) < 0)
        return -1;
    const pid_t child = fork();
    if (child == 0) {
        if (dup2(image, STDIN_FILENO) >= 0 && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0)
            execve(MKFS, (char *const *)command, (char *const[]){NULL});
        _exit(STATUS_FAILURE);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return -1;
    errno = EIO;
    return status == 0 ? 0 : -1;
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

int disk_make(uint64_t size, const char **failed)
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
    if (format_image(image) < 0)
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
