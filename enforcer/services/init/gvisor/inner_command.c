/*
 * This file turns a process inside gVisor into a command: it takes the streams over, becomes the
 * workload's user, and loads the policy's limits and seccomp filter into gVisor's kernel.
 */
#include "enforcer/services/init/gvisor/inner_command.h"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/sysinfo.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/init/execute.h"
#include "enforcer/services/init/gvisor/wire.h"
#include "enforcer/services/init/intercept/filter.h"
#include "enforcer/services/init/process_limits.h"
#include "enforcer/services/init/workload.h"

static int await_stream(int connection, int terminal)
{
    struct message message;
    int given = -1;
    if (!channel_receive(connection, &message, &given))
        _exit(STATUS_FAILURE);
    if (message.value == INNER_TERMINAL)
        return terminal;
    if (message.value == INNER_NULL)
        return must(open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null");
    if (message.value == INNER_AS_OUTPUT)
        return STDOUT_FILENO;
    must(fcntl(given, F_SETFL, 0), "take a standard stream over");
    return given;
}

/*
 * The workload is gVisor's user 0, since that user owns its files. A user namespace gives it its
 * number on the host back, and leaves it no right over anything outside that namespace.
 */
static void become_workload(const struct user *workload)
{
    FREEING char *const user = format_text("%u 0 1", workload->uid);
    FREEING char *const group = format_text("%u 0 1", workload->gid);
    must(setgroups(0, NULL) | setresgid(0, 0, 0) | setresuid(0, 0, 0), "become the workload");
    must(prctl(PR_SET_DUMPABLE, 1, 0, 0, 0) | unshare(CLONE_NEWUSER), "become the workload");
    must(write_text_at(AT_FDCWD, "/proc/self/uid_map", user), "map the workload's user");
    must(write_text_at(AT_FDCWD, "/proc/self/gid_map", group), "map the workload's group");
    service_drop_capabilities(0);
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "forbid new privileges");
    if (getuid() != workload->uid || getgid() != workload->gid)
        fail("the change of user did not take effect");
}

static void inherit(const struct inheritance *inheritance)
{
    umask(inheritance->umask);
    call_mark_take(inheritance->mark, true);
    must(setrlimit(RLIMIT_NOFILE, &inheritance->open_files), "set a resource limit");
    must(setrlimit(RLIMIT_FSIZE, &inheritance->file_size), "set a resource limit");
    for (int number = 1; number < NSIG; number++) /* gVisor starts with none ignored */
        if (sigismember(&inheritance->ignored, number) == 1)
            (void)sigaction(number, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    must(sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL), "restore the signal mask");
}

int64_t inner_room_for_threads(const struct launch *launch, uint64_t own_threads)
{
    const struct limit *limit = policy_limit(&launch->bundle.policy, LIMIT_PROCESSES);
    struct sysinfo system;
    if (limit == NULL || limit->value > UINT16_MAX) /* which is as far as `sysinfo` counts */
        return INT64_MAX;
    must(sysinfo(&system), "count the workload's threads");
    return (int64_t)(limit->value + own_threads) - system.procs;
}

void inner_command_become(const struct sandbox *sandbox, int connection, int to_init, int terminal)
{
    keep_descriptors((int[]){connection, to_init, terminal}, 3);
    const struct command_request request = wire_await_request(connection);
    for (int stream = 0; stream < 3; stream++)
        must(dup2(await_stream(connection, terminal), stream), "take a standard stream over");
    workload_lead_group(terminal);
    channel_send(to_init, MESSAGE_READY, getpid(), -1);
    channel_await(to_init, MESSAGE_GO);
    keep_descriptors(NULL, 0);

    become_workload(&sandbox->launch->workload);
    if (chdir(request.directory) < 0)
        fail("cannot enter %s: %m", request.directory);
    inherit(&request.inheritance);
    const char *file = command_find(sandbox, request.command[0]);
    const uint64_t own_threads = terminal >= 0 ? 2 : 1; /* the inner init, and a session leader */
    if (inner_room_for_threads(sandbox->launch, own_threads) < 0)
        fail("cannot start the command: the sandbox has no room for another process");
    /* gVisor still counts those two for user 0, as whom they started, and not with the workload. */
    process_limits_lower(sandbox->launch, 0);
    filter_install(sandbox, true);
    command_execute(sandbox, file, request.command, request.environment);
}

/* gVisor's /dev/tty opens nothing. A plain run has one terminal, so a link can take its place. */
static void offer_terminal(const struct launch *launch)
{
    must(fchown(STDIN_FILENO, 0, 0), "give the terminal to the workload");
    if (launch->options.hold != NULL || unlink("/dev/tty") < 0)
        return;
    FREEING char *const target = format_text("/proc/%d/fd/0", getpid());
    must(symlink(target, "/dev/tty"), "make /dev/tty");
}

/* The inner init hears of the command's stops and of its end first, since it traces it. */
int inner_session_lead(pid_t id)
{
    sigset_t all;
    sigfillset(&all);
    must(sigprocmask(SIG_SETMASK, &all, NULL), "block signals");
    const struct sockaddr_un address = {AF_UNIX, SESSION_SOCKET};
    const int to_init = must(socket(AF_UNIX, SOCK_SEQPACKET, 0), "reach the inner init");
    must(connect(to_init, (const struct sockaddr *)&address, sizeof(address)),
         "reach the inner init");
    channel_send(to_init, MESSAGE_READY, id, -1);
    const struct sandbox *sandbox = wire_await_sandbox(to_init);
    int connection = -1;
    if (!channel_receive(to_init, &(struct message){0}, &connection))
        return STATUS_FAILURE;

    offer_terminal(sandbox->launch);
    const int terminal = must(dup(STDIN_FILENO), "keep the terminal");
    const pid_t command = must(fork(), "start the command");
    if (command == 0)
        inner_command_become(sandbox, connection, to_init, terminal);
    keep_descriptors(NULL, 0);
    must(waitpid(command, NULL, 0), "wait for the command");
    return 0;
}
