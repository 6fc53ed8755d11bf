/*
 * This file is the first process inside gVisor. It starts a command for each proxy, traces the
 * workload as init does in a plain run, and reports stops and statuses. gVisor has no Landlock, so
 * here the tracer also decides which of the files that may be mapped as code may be started.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/descendants.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/packet.h"
#include "enforcer/services/common/poller.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/init/gvisor/inner_command.h"
#include "enforcer/services/init/gvisor/inner_files.h"
#include "enforcer/services/init/gvisor/wire.h"
#include "enforcer/services/init/watch.h"
#include "enforcer/services/init/workload.h"

#define BIT_OF(capability) | 1U << (capability)

struct command {
    pid_t id;       /* of a proxy that waits for its session leader; else 0 */
    int connection; /* to the proxy; the command reads its request there first */
    int starting;   /* to the process that becomes the command, until it is traced; else -1 */
    pid_t pid;      /* from then on */
};

struct inner_init {
    struct sandbox *sandbox;
    struct watch watch;
    int poller;
    int children;
    int sessions;
    bool was_full; /* `limit processes` has been reached */
    LIST(struct command) commands;
};

static void listen_to(const struct inner_init *init, int descriptor)
{
    if (!poller_add(init->poller, descriptor))
        fail("cannot watch a command: %m");
}

static void forget(struct inner_init *init, struct command *command)
{
    if (command->starting >= 0)
        poller_close(init->poller, command->starting);
    poller_close(init->poller, command->connection);
    *command = init->commands.items[--init->commands.count];
}

/* The record of a joined command bears the pid that its other records have. */
static void report_end(struct inner_init *init, struct command *command, int status)
{
    const struct options *options = &init->sandbox->launch->options;
    const struct event event = {
        .kind = EVENT_JOINED, .pid = command->pid, .protocol = (uint32_t)status};
    if (command->pid != 0 && options->hold != NULL && options->audit != NULL)
        packet_report(init->sandbox->events, event, "", "");
    channel_send(command->connection, MESSAGE_EXITED, status, -1);
    forget(init, command);
}

static void on_entrance(struct inner_init *init)
{
    struct message message;
    int connection = -1;
    if (!channel_receive(STDIN_FILENO, &message, &connection))
        _exit(0);
    struct command *command = PUSH(init->commands);
    *command = (struct command){.id = message.value, .connection = connection, .starting = -1};
    if (command->id != 0) {
        channel_send(connection, MESSAGE_READY, 0, -1);
        return;
    }
    int ends[2];
    channel_open(ends);
    if (must(fork(), "start the command") == 0)
        inner_command_become(init->sandbox, connection, ends[1], -1);
    close(ends[1]);
    command->starting = ends[0];
    listen_to(init, command->starting);
}

static void on_session(struct inner_init *init)
{
    const int leader = must(accept4(init->sessions, NULL, NULL, SOCK_CLOEXEC), "hear a session");
    struct message message = {0};
    channel_receive(leader, &message, NULL);
    for (size_t i = init->commands.count; message.value != 0 && i-- > 0;) {
        struct command *command = &init->commands.items[i];
        if (command->id != message.value)
            continue;
        *command = (struct command){.connection = command->connection, .starting = leader};
        wire_send_sandbox(leader, init->sandbox);
        channel_send(leader, MESSAGE_DESCRIPTOR, 0, command->connection);
        listen_to(init, leader);
        return;
    }
    close(leader);
}

static void on_starting(struct inner_init *init, struct command *command)
{
    struct message message;
    if (!channel_receive(command->starting, &message, NULL)) {
        report_end(init, command, STATUS_FAILURE);
        return;
    }
    if (!tracer_attach(message.value, true))
        fail("cannot trace the command inside gVisor: %m");
    channel_send(command->starting, MESSAGE_GO, 0, -1);
    poller_close(init->poller, command->starting);
    *command =
        (struct command){.connection = command->connection, .starting = -1, .pid = message.value};
    listen_to(init, command->connection);
}

static pid_list all_processes(void)
{
    pid_list all = {0};
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes != NULL && (entry = readdir(processes)) != NULL;) {
        const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            *PUSH(all) = pid;
    }
    if (processes != NULL)
        closedir(processes);
    return all;
}

/* gVisor lists no process's children, so they are found by their parent. */
static void kill_tree(pid_t root)
{
    const pid_list all = kill(root, SIGSTOP) == 0 ? all_processes() : (pid_list){0};
    FOR_EACH(process, all) {
        FREEING char *const status = format_text("/proc/%d/status", *process);
        if (read_number_at(AT_FDCWD, status, "PPid:") == (uint64_t)root)
            kill_tree(*process);
    }
    free(all.items);
    kill(root, SIGKILL);
}

/* With its descendants, its process group, and the daemons that bear its mark. */
static void kill_command(pid_t command)
{
    const call_mark mark = call_mark_of(command, true);
    kill_tree(command);
    kill(-command, SIGKILL);
    const pid_list all = mark != 0 ? all_processes() : (pid_list){0};
    FOR_EACH(process, all)
        if (call_mark_of(*process, true) == mark)
            kill_tree(*process);
    free(all.items);
}

static void on_proxy(struct inner_init *init, struct command *command)
{
    struct message message;
    if (!channel_receive(command->connection, &message, NULL)) {
        kill_command(command->pid);
        report_end(init, command, STATUS_SIGNAL + SIGKILL);
    } else if (message.kind == MESSAGE_SIGNAL || kill(-command->pid, message.value) < 0) {
        kill(command->pid, message.value);
    }
}

static void on_status(struct inner_init *init, pid_t pid, int status)
{
    for (size_t i = init->commands.count; i-- > 0;) {
        struct command *command = &init->commands.items[i];
        if (command->pid == pid && WIFSTOPPED(status))
            channel_send(command->connection, MESSAGE_STOPPED, 0, -1);
        else if (command->pid == pid)
            report_end(init, command, workload_status(status));
    }
}

/* gVisor tells nobody of a fork that it refuses, so the one that fills the limit is reported. */
static void on_new_thread(struct inner_init *init)
{
    const struct sandbox *sandbox = init->sandbox;
    const uint64_t own_threads = 1 + stream_modes_have_terminal(&sandbox->plan->streams);
    if (init->was_full || inner_room_for_threads(sandbox->launch, own_threads) > 0)
        return;
    init->was_full = true;
    const struct limit *limit = policy_limit(&sandbox->launch->bundle.policy, LIMIT_PROCESSES);
    const struct event event = {
        .kind = EVENT_LIMIT, .cause = CAUSE_BUDGET, .origin = limit->origin};
    packet_report(sandbox->events, event, "", "");
}

/* A signal that is raised anew has the poller come back, after the others have had their turn. */
static void on_children(struct inner_init *init)
{
    enum {
        MOST_AT_ONCE = 64
    };
    struct signalfd_siginfo signal;
    must(read(init->children, &signal, sizeof(signal)), "read a signal");
    for (size_t i = 0; i < MOST_AT_ONCE; i++) {
        int status = 0;
        const pid_t pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL);
        if (pid <= 0)
            return;
        const int event = status >> 16;
        /* The file was examined before the exec, and another thread may since have named another.
         */
        if (event == PTRACE_EVENT_EXEC && !exec_was_allowed(&init->watch.guards, pid))
            kill(pid, SIGKILL);
        if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK ||
            event == PTRACE_EVENT_CLONE)
            on_new_thread(init);
        if (watch_status(&init->watch, pid, status))
            on_status(init, pid, status);
    }
    kill(getpid(), SIGCHLD);
}

static void on_ready(struct inner_init *init, int ready)
{
    if (ready == STDIN_FILENO)
        on_entrance(init);
    else if (ready == init->children)
        on_children(init);
    else if (ready == init->sessions)
        on_session(init);
    for (size_t i = 0; i < init->commands.count; i++) {
        struct command *command = &init->commands.items[i];
        if (ready == command->starting && command->pid == 0) {
            on_starting(init, command);
            return;
        }
        if (ready == command->connection && command->pid != 0) {
            on_proxy(init, command);
            return;
        }
    }
}

static int listen_for_sessions(void)
{
    const struct sockaddr_un address = {AF_UNIX, SESSION_SOCKET};
    const int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (listener < 0 || bind(listener, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        fail("cannot listen for sessions: %m");
    return listener;
}

/*
 * Without a cgroup only gVisor knows how much memory the workload has. Returns how long the next
 * wait may last.
 */
static int check_memory(const struct launch *launch)
{
    enum {
        INTERVAL_MS = 50
    };
    static int64_t due_ms;
    if (!(launch->approximated & 1U << LIMIT_MEMORY))
        return -1;
    if (now_ms() < due_ms)
        return INTERVAL_MS;
    const uint64_t used = read_number_at(AT_FDCWD, "/proc/meminfo", "AnonPages:") << 10;
    if (used == 0)
        fail("cannot measure the workload's memory inside gVisor");
    if (used > policy_limit(&launch->bundle.policy, LIMIT_MEMORY)->value)
        _exit(INNER_OUT_OF_MEMORY);
    due_ms = now_ms() + INTERVAL_MS;
    return INTERVAL_MS;
}

static _Noreturn void serve(void)
{
    static struct join_slots no_slots;
    static struct inner_init init;
    sigset_t signals;
    sigfillset(&signals);
    sigdelset(&signals, SIGSEGV);
    sigdelset(&signals, SIGBUS);
    must(sigprocmask(SIG_SETMASK, &signals, NULL), "block signals");
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    must(fcntl(STDIN_FILENO, F_SETFL, 0), "take the entrance over");

    init.sandbox = wire_await_sandbox(STDIN_FILENO);
    inner_files_adjust(init.sandbox);
    init.watch = (struct watch){.sandbox = init.sandbox,
                                .listener = -1,
                                .tracer = {.in_gvisor = true},
                                .slots = &no_slots,
                                .guards = guards_open(&init.sandbox->plan->view)};
    init.poller = poller_open();
    init.children = must(signalfd(-1, &signals, SFD_CLOEXEC), "watch for exits");
    init.sessions = listen_for_sessions();
    listen_to(&init, STDIN_FILENO);
    listen_to(&init, init.children);
    listen_to(&init, init.sessions);
    for (;;) {
        struct epoll_event event;
        const int ready = epoll_wait(init.poller, &event, 1, check_memory(init.sandbox->launch));
        if (must(ready, "wait for the workload") > 0)
            on_ready(&init, event.data.fd);
    }
}

/* Newer releases of runsc give capabilities only to user 0, so these processes start as that. */
static void become_inner_user(void)
{
    must(prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) | setresgid(INNER_USER, INNER_USER, INNER_USER) |
             setresuid(INNER_USER, INNER_USER, INNER_USER) | prctl(PR_SET_KEEPCAPS, 0, 0, 0, 0),
         "change the user inside gVisor");
    service_drop_capabilities(0 INNER_CAPABILITIES(BIT_OF)); /* which makes these effective again */
}

/* With any other user or capabilities this is not the process that runsc.c has described. */
void gvisor_serve_if_named(char *const *arguments)
{
    const bool is_init = strcmp(arguments[0], INNER_INIT) == 0;
    if (!is_init && (strcmp(arguments[0], INNER_SESSION) != 0 || arguments[1] == NULL))
        return;
    if (getuid() != 0 || service_capabilities() != (0 INNER_CAPABILITIES(BIT_OF)) ||
        is_init != (getpid() == 1))
        fail("only ambit-run starts " SERVICES_PROGRAM);
    become_inner_user();
    must(prctl(PR_SET_NAME, is_init ? "ambit-init" : "ambit-session", 0, 0, 0), "name a service");
    if (is_init)
        serve();
    _exit(inner_session_lead((pid_t)strtol(arguments[1], NULL, 10)));
}
