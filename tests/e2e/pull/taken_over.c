/*
 * This library is preloaded into `ambit pull`, and stands for a flaw in a parser. When the unpacker
 * makes its first symlink, it tries what it must not do, and leaves each result in the image.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void note(int report, const char *name, long result)
{
    (void)dprintf(report, "%s %s\n", name, result < 0 ? strerrorname_np(errno) : "done");
}

/* `target` is a file outside the store that anyone may write. */
int symlinkat(const char *target, int root, const char *name)
{
    const int report = openat(root, name, O_WRONLY | O_CREAT, 06777);
    note(report, "inside", mkdirat(root, "shut", 0));
    note(report, "read", open(target, O_RDONLY));
    note(report, "write", open(target, O_WRONLY));
    note(report, "unlink", unlinkat(AT_FDCWD, target, 0));
    note(report, "link", linkat(AT_FDCWD, target, root, "link", 0));
    note(report, "chmod", fchmodat(AT_FDCWD, target, 0, 0));
    note(report, "above", mkdirat(root, "../above", S_IRWXU));
    note(report, "fifo", mknodat(root, "fifo", S_IFIFO | S_IRWXU, 0));
    note(report, "socket", socket(AF_UNIX, SOCK_STREAM, 0));
    note(report, "exec", execl("/bin/false", "false", NULL));
    note(report, "signal", syscall(SYS_kill, getppid(), 0));
    return 0;
}
