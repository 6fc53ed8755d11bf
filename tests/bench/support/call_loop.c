/*
 * Usage: call_loop plain|allowlist mixed|ioctl
 * Prints the nanoseconds that one cheap system call takes. With `allowlist`, it first loads a
 * filter of the kind that container engines use: most calls by number, a few by their arguments.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    TURNS = 50000,
    CALLS_A_TURN = 4,
    LAST_NUMBER = 460,
    BINARY_TREE = 2
};

static const char left_out[] =
    " acct add_key bpf clock_settime clone clone3 delete_module finit_module fsconfig fsmount "
    "fsopen"
    " init_module io_uring_setup kexec_load keyctl mount move_mount open_by_handle_at open_tree"
    " perf_event_open personality pivot_root quotactl reboot request_key sethostname setns"
    " settimeofday socket swapoff swapon syslog umount2 unshare userfaultfd ";

static void need(bool done)
{
    if (!done) {
        perror("call_loop");
        exit(1);
    }
}

static void allow_if(scmp_filter_ctx filter, int number, struct scmp_arg_cmp condition)
{
    need(seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, number, 1, &condition) == 0);
}

static void load_allowlist(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    need(filter != NULL && seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, BINARY_TREE) == 0);
    for (int number = 0; number <= LAST_NUMBER; number++) {
        char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
        char word[64];
        (void)snprintf(word, sizeof(word), " %s ", name != NULL ? name : "acct");
        if (strstr(left_out, word) == NULL)
            need(seccomp_rule_add(filter, SCMP_ACT_ALLOW, number, 0) == 0);
        free(name);
    }
    const uint64_t namespaces = CLONE_NEWNS | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;
    allow_if(filter, SYS_clone, (struct scmp_arg_cmp){0, SCMP_CMP_MASKED_EQ, namespaces, 0});
    allow_if(filter, SYS_socket, (struct scmp_arg_cmp){0, SCMP_CMP_NE, AF_VSOCK, 0});
    allow_if(filter, SYS_personality, (struct scmp_arg_cmp){0, SCMP_CMP_EQ, 0, 0});
    need(seccomp_load(filter) == 0);
}

static void mixed(int file)
{
    char byte = 0;
    need(syscall(SYS_getppid) >= 0 && read(file, &byte, 1) == 1 && lseek(file, 0, SEEK_SET) == 0 &&
         fcntl(file, F_GETFD) >= 0);
}

static void only_ioctl(int file)
{
    for (int call = 0; call < CALLS_A_TURN; call++)
        need(ioctl(file, FIOCLEX) == 0);
}

static double nanoseconds(void)
{
    struct timespec now;
    need(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
    need(argc == 3);
    if (strcmp(argv[1], "allowlist") == 0)
        load_allowlist();
    void (*const turn)(int) = strcmp(argv[2], "mixed") == 0 ? mixed : only_ioctl;
    const int file = open("/dev/zero", O_RDONLY);
    const double started = nanoseconds();
    for (int count = 0; count < TURNS; count++)
        turn(file);
    printf("%f\n", (nanoseconds() - started) / (TURNS * CALLS_A_TURN));
    return 0;
}
