#include "enforcer/run/audit.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/run/cgroup/limits.h"
#include "enforcer/run/identity.h"

enum {
    REAPING_MS = 500,
    BLOCK_SIZE = 512
};

static int open_component(int directory, const char *name, int flags, const char *path)
{
    const int file = openat(directory, name, flags | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file >= 0)
        return file;
    const int error = errno;
    char target;
    if (readlinkat(directory, name, &target, 1) > 0)
        fail("--audit %s: %s is a symbolic link, which an earlier workload could have made; give "
             "the real path",
             path, name);
    fail("--audit %s: %s", path, strerror(error));
}

/* Any directory on the way may have been some workload's, so no link is followed at all. */
static int open_without_links(const char *path)
{
    FREEING char *const copy = format_text("%s", path);
    int directory = open_component(AT_FDCWD, *path == '/' ? "/" : ".", O_PATH, path);
    for (char *rest = copy;;) {
        const char *name = strsep(&rest, "/");
        const int flags = rest != NULL ? O_PATH | O_DIRECTORY
                                       : O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY;
        const int next = open_component(directory, *name == '\0' ? "." : name, flags, path);
        close(directory);
        if (rest == NULL)
            return next;
        directory = next;
    }
}

static void check_file(int file, const char *path)
{
    struct stat log;
    struct stat stream;
    must(fstat(file, &log), "examine the audit log");
    if (!S_ISREG(log.st_mode))
        fail("--audit %s: it is not a regular file", path);
    if (log.st_nlink != 1)
        fail("--audit %s: it has another hard link, through which it could be changed; name a new "
             "file",
             path);
    for (int number = 0; number < 3; number++)
        if (fstat(number, &stream) == 0 && stream.st_dev == log.st_dev &&
            stream.st_ino == log.st_ino)
            fail("--audit %s: it is also a standard stream, which the workload gets; name a file "
                 "of its own",
                 path);
}

void audit_open(struct run *run)
{
    struct launch *launch = &run->launch;
    const char *path = launch->options.audit;
    if (path == NULL)
        return;
    identity_lend(launch);
    run->audit = open_without_links(path);
    launch->audit_path = realpath(path, NULL);
    identity_reclaim(launch);
    if (launch->audit_path == NULL)
        fail("--audit %s: %m", path);
    check_file(run->audit, path);
    *PUSH(launch->options.protects) = launch->audit_path;
}

static int64_t milliseconds(struct timeval time)
{
    return time.tv_sec * 1000 + time.tv_usec / 1000;
}

/* Only the system call itself gives the use of a child that it leaves unreaped. */
static bool await_exit(pid_t child, siginfo_t *ending, struct rusage *use)
{
    return child != 0 && syscall(SYS_waitid, P_PID, child, ending, WEXITED | WNOWAIT, use) == 0;
}

/* When its channel closes, init kills the workload and reaps it, which adds its use up. */
void audit_measure(struct run *run)
{
    const pid_t init = run->children[CHILD_INIT];
    struct usage *usage = &run->outcome.usage;
    if (run->launch.options.audit == NULL)
        return;
    if (init != 0 && shutdown(run->control, SHUT_WR) == 0)
        (void)poll(&(struct pollfd){run->control, 0, 0}, 1, REAPING_MS);

    siginfo_t ending;
    struct rusage use;
    *usage = (struct usage){-1, -1, -1, -1, -1, -1};
    if (init != 0 && kill(init, SIGKILL) == 0 && await_exit(init, &ending, &use)) {
        usage->cpu_ms = milliseconds(use.ru_utime) + milliseconds(use.ru_stime);
        usage->largest_process = use.ru_maxrss * 1024;
        usage->disk_read = use.ru_inblock * BLOCK_SIZE;
        usage->disk_written = use.ru_oublock * BLOCK_SIZE;
    }
    limits_usage(&run->cgroups, usage);
}

void audit_await_settler(struct run *run)
{
    siginfo_t ending;
    if (run->launch.options.audit != NULL &&
        await_exit(run->children[CHILD_SETTLER], &ending, NULL))
        run->outcome.failed = ending.si_status != 0;
}

void audit_abandon(struct run *run)
{
    if (run->launch.options.audit == NULL || run->children[CHILD_MONITOR] == 0)
        return;
    if (run->outcome.usage.largest_process <= 0)
        audit_measure(run);
    run->outcome.failed = run->outcome.abandoned = true;
    channel_send(run->monitor, MESSAGE_FINISH, 0, -1);
    channel_send_bytes(run->monitor, &run->outcome, sizeof(run->outcome), -1);
}
