/*
 * This file reads the memory of processes from /proc, and that of files from their mounts. Init
 * calls it with the workload's user and no capability.
 */
#include "enforcer/services/init/memory_use.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"

/* With privilege a draft may lie on a disk, which cannot be told from in here. */
static bool is_in_memory(const struct sandbox *sandbox, const struct step *step)
{
    if (step->kind == STEP_DRAFT)
        return !sandbox->launch->privileged;
    return step->kind == STEP_TMPFS &&
           match_path(&sandbox->plan->view.grants, step->path).writable &&
           !path_within(step->path, "/proc");
}

memory_mounts memory_mounts_open(const struct sandbox *sandbox)
{
    memory_mounts mounts = {0};
    FOR_EACH(step, sandbox->plan->layout.steps) {
        if (!is_in_memory(sandbox, step))
            continue;
        struct stat status;
        const int root = open(step->path, O_PATH | O_CLOEXEC);
        if (root < 0 && errno == EACCES) /* so the workload cannot reach it either */
            continue;
        if (root < 0 || fstat(root, &status) < 0)
            fail("cannot measure the use of %s: %m", step->path);
        *PUSH(mounts) = (struct memory_mount){root, status.st_dev};
    }
    return mounts;
}

uint64_t memory_of_files(const memory_mounts *mounts)
{
    uint64_t bytes = 0;
    FOR_EACH(mount, *mounts) {
        struct statfs room;
        if (fstatfs(mount->root, &room) == 0)
            bytes += (room.f_blocks - room.f_bfree) * (uint64_t)room.f_bsize;
    }
    return bytes;
}

/* The bytes on the first line of `text` that begins with `key`, which includes the newline. */
static uint64_t bytes_at(const char *text, const char *key)
{
    const char *line = text == NULL ? NULL : strstr(text, key);
    return line == NULL ? 0 : strtoull(line + strlen(key), NULL, 10) << 10;
}

/* A mapping's first line is `START-END RIGHTS OFFSET MAJOR:MINOR INODE PATH`. */
static bool maps_a_file_on(const char *line, const memory_mounts *mounts)
{
    for (int field = 0; field < 3; field++)
        line += strcspn(line + 1, " \n") + 1;
    char *colon = NULL;
    const unsigned long high = strtoul(line, &colon, 16);
    const dev_t device = makedev(high, *colon == ':' ? strtoul(colon + 1, NULL, 16) : 0);
    FOR_EACH(mount, *mounts)
        if (mount->device == device)
            return true;
    return false;
}

/* What a process has written to a private mapping of a file is anonymous, and not the file's. */
static uint64_t mapped_from(int task, const memory_mounts *mounts)
{
    FREEING char *const text = read_text_at(task, "smaps");
    uint64_t bytes = 0;
    for (const char *mapping = text; mapping != NULL && *mapping != '\0';) {
        const uint64_t share = bytes_at(mapping, "\nPss:");
        const uint64_t anonymous = bytes_at(mapping, "\nAnonymous:");
        if (share > anonymous && maps_a_file_on(mapping, mounts))
            bytes += share - anonymous;
        const char *last_line = strstr(mapping, "\nVmFlags:");
        const char *end = last_line == NULL ? NULL : strchr(last_line + 1, '\n');
        mapping = end == NULL ? NULL : end + 1;
    }
    return bytes;
}

/* `shared` is read again afterwards, in case a file was unmapped before its mapping was reached. */
static uint64_t shared_outside(int task, uint64_t shared, const memory_mounts *mounts)
{
    const uint64_t in_files = mapped_from(task, mounts);
    FREEING char *const shares = read_text_at(task, "smaps_rollup");
    const uint64_t later = bytes_at(shares, "\nPss_Shmem:");
    const uint64_t least = later < shared ? later : shared;
    return least > in_files ? least - in_files : 0;
}

uint64_t memory_of_process(int task, const memory_mounts *counted)
{
    FREEING char *const shares = read_text_at(task, "smaps_rollup");
    if (shares == NULL) { /* a process that is not dumpable shows only whole pages */
        FREEING char *const status = read_text_at(task, "status");
        return bytes_at(status, "\nRssAnon:") + bytes_at(status, "\nRssShmem:") +
               bytes_at(status, "\nVmSwap:");
    }
    const uint64_t shared = bytes_at(shares, "\nPss_Shmem:");
    return bytes_at(shares, "\nPss_Anon:") + bytes_at(shares, "\nSwapPss:") +
           (shared == 0 || counted == NULL ? shared : shared_outside(task, shared, counted));
}

static char *status_of(pid_t thread)
{
    FREEING char *const path = format_text("/proc/%d/status", thread);
    return read_text_at(AT_FDCWD, path);
}

/*
 * `kcmp` is refused for a process that is not dumpable, and by many containers. Then the signs of
 * `vfork` must do: the two have the same size, and either the parent waits uninterruptibly or they
 * have the same pages of files, which `fork` does not copy.
 */
bool memory_is_borrowed(pid_t process, pid_t parent)
{
    const long order = syscall(SYS_kcmp, process, parent, KCMP_VM, 0, 0);
    if (order >= 0)
        return order == 0;
    FREEING char *const own = status_of(process);
    FREEING char *const parents = status_of(parent);
    if (parents == NULL || bytes_at(own, "\nVmSize:") != bytes_at(parents, "\nVmSize:"))
        return false;
    return strstr(parents, "\nState:\tD") != NULL ||
           bytes_at(own, "\nRssFile:") == bytes_at(parents, "\nRssFile:");
}
