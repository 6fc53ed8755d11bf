/*
 * This file removes what runsc adds to the sandbox's tree, and checks that the host's `noexec`
 * holds. What no rule grants must not be writable, although it lies only in gVisor's memory.
 */
#include "enforcer/services/init/gvisor/inner_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <setjmp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/init/gvisor/wire.h"
#include "enforcer/services/plan/kernel_files.h"

static sigjmp_buf after_fault;

static void on_fault(int number)
{
    (void)number;
    siglongjmp(after_fault, 1);
}

static bool faults(void (*code)(void))
{
    if (sigsetjmp(after_fault, true) != 0)
        return true;
    code();
    return false;
}

/* gVisor does not know of `noexec`. It holds only while gVisor maps the host's very file. */
static void check_noexec(const struct policy *policy)
{
    CLOSING const int file = must(open(KERNEL_NOEXEC_PROBE, O_RDONLY), "try `noexec` out");
    void *const code = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
    if (code == MAP_FAILED && (errno == EPERM || errno == EACCES))
        return;
    must(code == MAP_FAILED ? -1 : 0, "try `noexec` out");
    const struct sigaction catching = {.sa_handler = on_fault};
    must(sigaction(SIGSEGV, &catching, NULL) | sigaction(SIGBUS, &catching, NULL), "catch a fault");
    if (!faults((void (*)(void))(uintptr_t)code))
        fail_rule(policy, policy_own_kernel(policy)->origin,
                  "this runsc runs code from a `noexec` mount, so the `run` and `load` rules would "
                  "not hold; install Debian's runsc");
    const struct sigaction usual = {.sa_handler = SIG_DFL};
    must(sigaction(SIGSEGV, &usual, NULL) | sigaction(SIGBUS, &usual, NULL), "catch a fault");
    must(munmap(code, 1), "try `noexec` out");
}

static bool holds_a_grant(const struct view *view, const char *path)
{
    FOR_EACH(grant, view->grants)
        if (path_within(grant->path, path) && !kind_is_denial(grant->entry.kind) &&
            match_path(&view->grants, grant->path).hide == NULL)
            return true;
    return false;
}

static void remove_tree(const char *path)
{
    DIR *directory = opendir(path);
    for (const struct dirent *entry; directory != NULL && (entry = readdir(directory)) != NULL;) {
        FREEING char *const child = format_text("%s/%s", path, entry->d_name);
        if (entry->d_name[0] != '.')
            must(remove(child), "remove one of gVisor's devices");
    }
    if (directory != NULL)
        closedir(directory);
    must(remove(path), "remove one of gVisor's devices");
}

/* A directory is the sandbox's own, or gVisor's /dev/pts, if another file system is mounted on it.
 */
static bool is_mounted_on(const char *path, const struct stat *devices)
{
    struct stat status;
    must(lstat(path, &status), "examine gVisor's /dev");
    return status.st_dev != devices->st_dev;
}

static void adjust_devices(const struct view *view)
{
    struct stat own;
    must(stat("/dev", &own), "examine gVisor's /dev");
    DIR *devices = opendir("/dev");
    if (devices == NULL)
        fail("cannot list gVisor's /dev: %m");
    for (const struct dirent *entry; (entry = readdir(devices)) != NULL;) {
        FREEING char *const path = format_text("/dev/%s", entry->d_name);
        const bool stays = strcmp(path, KERNEL_DIRECTORY) == 0 || holds_a_grant(view, path);
        if (entry->d_name[0] == '.' || (stays && entry->d_type != DT_DIR) ||
            is_mounted_on(path, &own))
            continue;
        if (stays)
            must(chown(path, INNER_USER, INNER_USER), "take gVisor's /dev over");
        else
            remove_tree(path);
    }
    closedir(devices);
    must(chown("/dev", INNER_USER, INNER_USER) | chmod("/dev", 0755) |
             chmod(KERNEL_DIRECTORY, 0700),
         "take gVisor's /dev over");
}

/* The sandbox's own files come through the file server, and so have another type. */
static void unmount_added(const struct view *view, const char *path, long type)
{
    struct statfs system;
    if (statfs(path, &system) < 0 || (long)system.f_type != type)
        return;
    if (umount2(path, MNT_DETACH) < 0)
        fail("cannot remove gVisor's own %s: %m", path);
    if (!holds_a_grant(view, path) && !match_path(&view->grants, path).readable)
        (void)rmdir(path);
}

void inner_files_adjust(const struct sandbox *sandbox)
{
    const struct view *view = &sandbox->plan->view;
    check_noexec(&sandbox->launch->bundle.policy);
    adjust_devices(view);
    unmount_added(view, "/tmp", TMPFS_MAGIC); /* where the sandbox's is empty or missing */
    unmount_added(view, "/sys", SYSFS_MAGIC);
}
