/*
 * This file is the proxy of one command. It runs outside gVisor, with the workload's user and
 * Landlock rules, and takes nothing from gVisor but a stop and a status.
 */
#include "enforcer/services/init/gvisor/proxy.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/join_message.h"
#include "enforcer/services/init/gvisor/runsc.h"
#include "enforcer/services/init/gvisor/wire.h"
#include "enforcer/services/init/workload.h"

struct proxy {
    const struct sandbox *sandbox;
    int connection;
    int joiner;
    pid_t session; /* `runsc exec`, or 0 */
};

static pid_t fork_helper(void)
{
    const pid_t pid = must(fork(), "start the command");
    if (pid == 0)
        must(prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0), "tie a process to its parent");
    return pid;
}

static int copy_input(void)
{
    int ends[2];
    must(pipe2(ends, O_CLOEXEC), "make a pipe for standard input");
    if (fork_helper() != 0) {
        close(ends[1]);
        return ends[0];
    }
    keep_descriptors(&ends[1], 1);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    char bytes[PIPE_BUF];
    for (ssize_t size = 0; write_all(ends[1], bytes, (size_t)size) >= 0;)
        if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, -1) < 0 ||
            (size = read(STDIN_FILENO, bytes, sizeof(bytes))) <= 0)
            break;
    _exit(0);
}

/*
 * gVisor makes each descriptor non-blocking, which would also change it for the launcher's shell.
 * A pipe that is opened anew has flags of its own, and loses no input that the command leaves.
 */
static int open_input(const struct stat *status)
{
    const int reopened =
        S_ISFIFO(status->st_mode) ? open("/proc/self/fd/0", O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    return reopened >= 0 ? reopened : copy_input();
}

/* Both outputs are the sandbox's own pipes or terminal by now, whatever the launcher gave. */
static void send_streams(int connection)
{
    struct stat status[3];
    for (int stream = 0; stream < 3; stream++) {
        must(fstat(stream, &status[stream]), "examine a standard stream");
        if (isatty(stream)) {
            channel_send(connection, MESSAGE_DESCRIPTOR, INNER_TERMINAL, -1);
        } else if (S_ISCHR(status[stream].st_mode) && status[stream].st_rdev == makedev(1, 3)) {
            channel_send(connection, MESSAGE_DESCRIPTOR, INNER_NULL, -1);
        } else if (stream == STDIN_FILENO) {
            CLOSING const int input = open_input(&status[stream]);
            channel_send(connection, MESSAGE_DESCRIPTOR, INNER_PIPE, input);
        } else if (stream == STDERR_FILENO && status[2].st_dev == status[1].st_dev &&
                   status[2].st_ino == status[1].st_ino) {
            channel_send(connection, MESSAGE_DESCRIPTOR, INNER_AS_OUTPUT, -1);
        } else {
            channel_send(connection, MESSAGE_DESCRIPTOR, INNER_PIPE, stream);
        }
    }
    /* A reader or a writer must notice when the command closes its end. */
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
}

static struct inheritance collect_inheritance(const sigset_t *blocked, call_mark mark)
{
    struct inheritance inheritance = {.blocked = *blocked, .mark = mark, .umask = umask(0)};
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&inheritance.ignored, number);
    }
    must(getrlimit(RLIMIT_NOFILE, &inheritance.open_files), "read a resource limit");
    must(getrlimit(RLIMIT_FSIZE, &inheritance.file_size), "read a resource limit");
    return inheritance;
}

/* Init ends the run as soon as it has reaped runsc, and says why. */
static _Noreturn void await_end_of_run(void)
{
    for (;;)
        pause();
}

static void open_connection(struct proxy *proxy)
{
    int terminal = 0;
    while (terminal < 3 && !isatty(terminal))
        terminal++;
    const pid_t id = terminal < 3 ? getpid() : 0;
    int ends[2];
    channel_open(ends);
    channel_send(proxy->sandbox->entrance, MESSAGE_DESCRIPTOR, id, ends[1]);
    close(ends[1]);
    proxy->connection = ends[0];
    if (id == 0)
        return;
    if (!channel_receive(proxy->connection, &(struct message){0}, NULL))
        await_end_of_run();
    proxy->session = fork_helper();
    if (proxy->session == 0)
        runsc_become_session(terminal, id);
}

/* `runsc exec` succeeds when its session ends, which is after the status has been sent. */
static void on_signal(const struct proxy *proxy, int signals)
{
    struct signalfd_siginfo signal;
    must(read(signals, &signal, sizeof(signal)), "read a signal");
    int status = 0;
    if (signal.ssi_signo != SIGCHLD || signal.ssi_code <= 0)
        channel_send(proxy->connection,
                     signal.ssi_code == SI_QUEUE ? MESSAGE_SIGNAL : MESSAGE_SIGNAL_GROUP,
                     (int32_t)signal.ssi_signo, -1);
    else if (proxy->session != 0 && waitpid(proxy->session, &status, WNOHANG) > 0 && status != 0)
        _exit(WIFSIGNALED(status) ? workload_status(status) : STATUS_FAILURE);
}

static void on_message(const struct proxy *proxy)
{
    const struct sandbox *sandbox = proxy->sandbox;
    struct message message;
    if (!channel_receive(proxy->connection, &message, NULL))
        await_end_of_run();
    if (message.kind == MESSAGE_EXITED)
        _exit(message.value);
    if (proxy->joiner >= 0)
        join_message_send(proxy->joiner, JOIN_STOPPED, 0, 0, -1);
    else
        channel_send(sandbox->control, MESSAGE_STOPPED, sandbox->plan->streams.interactive, -1);
}

void proxy_run(const struct sandbox *sandbox, char *const *command, const char *const *environment,
               const sigset_t *blocked, int joiner, call_mark mark)
{
    sigset_t all;
    sigfillset(&all);
    must(sigprocmask(SIG_SETMASK, &all, NULL), "block signals");
    must(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "forbid tracing");
    const int signals = must(signalfd(-1, &all, SFD_CLOEXEC), "watch for signals");
    FREEING char *const directory = getcwd(NULL, 0);
    if (directory == NULL)
        fail("cannot name the working directory: %m");
    const struct command_request request = {collect_inheritance(blocked, mark), directory, command,
                                            environment};
    (void)sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);

    struct proxy proxy = {.sandbox = sandbox, .joiner = joiner};
    open_connection(&proxy);
    wire_send_request(proxy.connection, &request);
    send_streams(proxy.connection);
    for (;;) {
        struct pollfd sources[] = {{proxy.connection, POLLIN, 0}, {signals, POLLIN, 0}};
        must(poll(sources, COUNT_OF(sources), -1), "wait for the command");
        if (sources[0].revents != 0)
            on_message(&proxy);
        else
            on_signal(&proxy, signals);
    }
}
