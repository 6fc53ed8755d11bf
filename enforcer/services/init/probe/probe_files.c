/*
 * This file holds the probes of files and commands. It runs in place of the command, with exactly
 * the command's rights.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "enforcer/services/init/probe/probe.h"

static int status_of(long result)
{
    return result < 0 ? probe_refusal() : PROBE_ALLOWED;
}

/* PROBE_ALLOWED if the path leads to the host's file, or to a draft of it. */
static int find(char *const *operands, struct stat *status)
{
    struct statfs system;
    if (stat(operands[0], status) < 0)
        return probe_refusal();
    if (status->st_dev == probe_number(operands[1], UINT64_MAX) &&
        status->st_ino == probe_number(operands[2], UINT64_MAX))
        return PROBE_ALLOWED;
    if (statfs(operands[0], &system) < 0)
        return PROBE_UNDECIDED;
    return system.f_type == OVERLAYFS_SUPER_MAGIC ? PROBE_ALLOWED : PROBE_OTHER_FILE;
}

/* Opening a device or a FIFO can have effects, so there only the mount and the mode are asked. */
static int try_without_opening(const char *path, int permission, unsigned long refusing_flag)
{
    struct statvfs system;
    if (access(path, permission) < 0 || statvfs(path, &system) < 0)
        return probe_refusal();
    return system.f_flag & refusing_flag ? EACCES : PROBE_ALLOWED;
}

/* A file that has no name, and is gone when the probe exits. */
static int try_making(const char *directory)
{
    if (open(directory, O_TMPFILE | O_EXCL | O_WRONLY, 0) >= 0)
        return PROBE_ALLOWED;
    return errno == EOPNOTSUPP ? status_of(access(directory, W_OK)) : probe_refusal();
}

int probe_read(const struct sandbox *sandbox, char *const *operands)
{
    (void)sandbox;
    struct stat status;
    const int found = find(operands, &status);
    if (found != PROBE_ALLOWED)
        return found;
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return status_of(access(operands[0], R_OK));
    return status_of(open(operands[0], O_RDONLY | O_NONBLOCK));
}

int probe_write(const struct sandbox *sandbox, char *const *operands)
{
    (void)sandbox;
    struct stat status;
    const int found = find(operands, &status);
    if (found != PROBE_ALLOWED)
        return found;
    if (S_ISDIR(status.st_mode))
        return try_making(operands[0]);
    if (!S_ISREG(status.st_mode))
        return PROBE_UNDECIDED;
    /* A running program is busy only to those who may write to it. */
    return open(operands[0], O_WRONLY | O_NONBLOCK) >= 0 || errno == ETXTBSY ? PROBE_ALLOWED
                                                                             : probe_refusal();
}

int probe_device(const struct sandbox *sandbox, char *const *operands)
{
    struct stat status;
    const int found = find(operands, &status);
    if (found != PROBE_ALLOWED)
        return found;
    /* In place only Landlock decides, and only when the device is opened. */
    return sandbox->launch->in_place ? PROBE_UNDECIDED
                                     : try_without_opening(operands[0], R_OK, ST_NODEV);
}

/* A connection could start a service, so this stops at the permission to make one. */
int probe_socket(const struct sandbox *sandbox, char *const *operands)
{
    struct stat status;
    const int found = find(operands, &status);
    if (found != PROBE_ALLOWED)
        return found;
    return sandbox->launch->in_place ? PROBE_UNDECIDED : try_without_opening(operands[0], W_OK, 0);
}

int probe_scratch(const struct sandbox *sandbox, char *const *operands)
{
    (void)sandbox;
    struct stat status;
    const int found = find(operands, &status);
    if (found == PROBE_OTHER_FILE)
        return try_making(operands[0]);
    return found == PROBE_ALLOWED ? PROBE_OTHER_FILE : found;
}

int probe_load(const struct sandbox *sandbox, char *const *operands)
{
    (void)sandbox;
    struct stat status;
    if (stat(operands[0], &status) < 0)
        return probe_refusal();
    if (!S_ISREG(status.st_mode))
        return try_without_opening(operands[0], R_OK, ST_NOEXEC);
    const int file = open(operands[0], O_RDONLY | O_NONBLOCK);
    if (file < 0 || mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0) == MAP_FAILED)
        return probe_refusal();
    return PROBE_ALLOWED;
}

/*
 * A real exec, which passes the guards, Landlock and the mounts, for the interpreter too. But the
 * process may map no memory at all. So once all has been allowed, the kernel cannot load the
 * program's first page, and ends the process with SIGSEGV.
 */
int probe_run(const struct sandbox *sandbox, char *const *operands)
{
    (void)sandbox;
    if (setrlimit(RLIMIT_AS, &(struct rlimit){0, 0}) < 0)
        return PROBE_UNDECIDED;
    execve(operands[0], operands, (char *const[]){NULL});
    if (errno == E2BIG || errno == ENOMEM)
        return PROBE_UNDECIDED;
    return errno == ENOEXEC ? PROBE_ALLOWED : probe_refusal();
}
