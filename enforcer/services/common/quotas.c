/*
 * This file matches a failure's message against the kernel's known quotas, and adds the remedy. It
 * runs in any service that fails, with that service's rights, and only reads /proc and /sys.
 */
#include "enforcer/services/common/quotas.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/lib/host/own_cgroup.h"

#define NAMESPACES(kind, name)                                                                     \
    "this user may make no more " kind " namespaces; raise the sysctl user.max_" name "_namespace" \
    "s"
#define OR_NESTED ", unless they are nested 32 deep"
#define CGROUPS                                                                                    \
    "no more cgroups may be made there; raise cgroup.max.descendants or cgroup.max.depth, in "     \
    "that cgroup or one above it"
#define SOME_CGROUP                                                                                \
    "a cgroup may hold no more processes; raise `limit processes`, or the launcher's pids.max, "   \
    "which is TasksMax= under systemd"

enum {
    /* Ambit's own processes that may have exited between the refusal and the look at its cause. */
    EXITED_SINCE = 4
};

static rlim_t soft_limit(int resource)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    (void)getrlimit(resource, &limit);
    return limit.rlim_cur;
}

static bool bounds_address_space(void)
{
    return soft_limit(RLIMIT_AS) != RLIM_INFINITY;
}

static bool bounds_data(void)
{
    return soft_limit(RLIMIT_DATA) != RLIM_INFINITY;
}

static bool bounds_file_size(void)
{
    return soft_limit(RLIMIT_FSIZE) != RLIM_INFINITY;
}

static bool fills_a_cgroup(void)
{
    const struct own_cgroup own = own_cgroup_find("pids");
    bool full = false;
    for (bool more = own.directory != NULL; more && !full; more = own_cgroup_climb(own.directory)) {
        CLOSING const int cgroup = open(own.directory, O_PATH | O_CLOEXEC);
        const uint64_t most = read_number_at(cgroup, "pids.max", "");
        full = most != 0 && read_number_at(cgroup, "pids.current", "") + EXITED_SINCE >= most;
    }
    own_cgroup_free(&own);
    return full;
}

/* /proc/loadavg has "RUNNING/ALL" for the threads of the whole host. */
static bool host_has_as_many_threads_as(uint64_t count)
{
    FREEING char *const load = read_text_at(AT_FDCWD, "/proc/loadavg");
    const char *slash = load == NULL ? NULL : strchr(load, '/');
    return slash != NULL && count != 0 && strtoull(slash + 1, NULL, 10) + EXITED_SINCE >= count;
}

static bool fills_the_host(void)
{
    return host_has_as_many_threads_as(
               read_number_at(AT_FDCWD, "/proc/sys/kernel/threads-max", "")) ||
           host_has_as_many_threads_as(read_number_at(AT_FDCWD, "/proc/sys/kernel/pid_max", ""));
}

static bool may_fill_the_users_share(void)
{
    return host_has_as_many_threads_as(soft_limit(RLIMIT_NPROC));
}

/* The first row that fits is taken. */
static const struct quota {
    int error;
    const char *action;    /* words of the message; "" for any */
    bool (*applies)(void); /* or NULL */
    const char *remedy;
} quotas[] = {
    {EMFILE, "", NULL, "the launcher's limit on open files is too low; raise it with `ulimit -n`"},
    {ETOOMANYREFS, "", NULL,
     "this user has more descriptors in transit than it may have open; raise `ulimit -n`"},
    {ENFILE, "", NULL,
     "the host is out of open files or this user of pipes; raise the sysctl fs.file-max or "
     "fs.pipe-user-pages-hard"},
    {EFBIG, "cannot ", bounds_file_size,
     "the launcher limits the size of files; raise that with `ulimit -f`"},
    {ENOMEM, "", bounds_address_space,
     "the launcher limits the address space; raise that with `ulimit -v`"},
    {ENOMEM, "", bounds_data, "the launcher limits the size of data; raise that with `ulimit -d`"},
    {E2BIG, "the Landlock rules", NULL,
     "the kernel stacks at most 16 Landlock sandboxes; launch from outside one of them"},

    {EAGAIN, "cannot give one", NULL, CGROUPS},
    {EAGAIN, "cannot make a version 2 cgroup", NULL, CGROUPS},
    {EAGAIN, "cannot keep time", NULL,
     "this user may have no more timers and queued signals; raise `ulimit -i`"},
    {EAGAIN, "", fills_a_cgroup,
     "the launcher's cgroup may hold no more processes; raise its pids.max, which is TasksMax= "
     "under systemd"},
    {EAGAIN, "", fills_the_host,
     "the host is out of processes; raise the sysctl kernel.threads-max or kernel.pid_max"},
    {EAGAIN, "", may_fill_the_users_share,
     "this user may start no more processes; raise `ulimit -u`"},
    /* Init cannot see the cgroups above it, but nothing else is left that refuses a fork. */
    {EAGAIN, "cannot start", NULL, SOME_CGROUP},
    {EAGAIN, "cannot make a user namespace", NULL, SOME_CGROUP},
    {EAGAIN, "for joiners", NULL, SOME_CGROUP},

    {ENOSPC, "cannot start init", NULL, NAMESPACES("process", "pid") OR_NESTED},
    {ENOSPC, "cannot make the network namespace", NULL, NAMESPACES("network", "net")},
    {ENOSPC, "cannot mount ", NULL,
     "the host's mounts and the policy's are too many together; raise the sysctl fs.mount-max, "
     "or hide and protect whole directories in place of many files"},
    {ENOSPC, "cannot make the mount namespace", NULL, NAMESPACES("mount", "mnt")},
    {ENOSPC, "cannot make the UTS namespace", NULL, NAMESPACES("UTS", "uts")},
    {ENOSPC, "cannot make the cgroup namespace", NULL, NAMESPACES("cgroup", "cgroup")},
    {ENOSPC, "cannot make the IPC namespace", NULL, NAMESPACES("IPC", "ipc")},
    {ENOSPC, "for changes by the host", NULL,
     "this user may have no more inotify watches; raise the sysctl fs.inotify.max_user_watches, "
     "or user.max_inotify_watches in a container"},
    {ENOSPC, "cannot make a terminal", NULL,
     "the sandbox has its 256 terminals, or the host has no more; close some, or raise the sysctl "
     "kernel.pty.max"},
    {ENOSPC, "for joiners", NULL,
     "this user may have no more epoll watches; raise the sysctl fs.epoll.max_user_watches"},
    /* A mount that is not attached yet counts as a mount namespace. */
    {ENOSPC, "cannot copy the ", NULL, NAMESPACES("mount", "mnt")},
    {ENOSPC, "cannot make a tmpfs for", NULL, NAMESPACES("mount", "mnt")},
    {ENOSPC, "cannot make a file system for", NULL, NAMESPACES("mount", "mnt")},
    {ENOSPC, "cannot find room for", NULL, NAMESPACES("mount", "mnt")},
};

/* The end of the last ": REASON" in the message, if nothing or a remedy follows. Else NULL. */
static char *after_reason(char *message, int error)
{
    const char *reason = strerror(error);
    char *end = NULL;
    for (char *at = message; (at = strstr(at, ": ")) != NULL; at++)
        if (strncmp(at + 2, reason, strlen(reason)) == 0)
            end = at + 2 + strlen(reason);
    return end != NULL && (*end == '\0' || *end == ';') ? end : NULL;
}

void quotas_explain(char *message, size_t size, bool fatal)
{
    const int error = errno;
    for (const struct quota *quota = quotas; quota < quotas + COUNT_OF(quotas); quota++) {
        char *end = after_reason(message, quota->error);
        /* ENOSPC has many meanings, so a message that goes on has worked out its own. */
        const bool may_write = end != NULL && (*end == '\0' || (fatal && quota->error != ENOSPC));
        if (may_write && strstr(message, quota->action) != NULL &&
            (quota->applies == NULL || quota->applies())) {
            (void)snprintf(end, size - (size_t)(end - message), "; %s", quota->remedy);
            break;
        }
    }
    errno = error;
}
