/*
 * This file is the init service: it receives the plan, starts the command, and serves events until
 * the run ends. The core executes it inside the sandbox with the workload's user. Rootless, it
 * first sets the network up with three capabilities of the sandbox's user namespace, and then drops
 * them.
 */
#include "enforcer/services/init/init.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/descendants.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/packet.h"
#include "enforcer/services/common/poller.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/common/service_rights.h"
#include "enforcer/services/init/confine.h"
#include "enforcer/services/init/execute.h"
#include "enforcer/services/init/gvisor/runsc.h"
#include "enforcer/services/init/held/join_slots.h"
#include "enforcer/services/init/held/spawner.h"
#include "enforcer/services/init/redirect.h"
#include "enforcer/services/init/streams.h"
#include "enforcer/services/init/usage_meter.h"
#include "enforcer/services/init/watch.h"
#include "enforcer/services/init/workload.h"
#include "enforcer/services/plan/kernel_files.h"
#include "enforcer/services/plan/transfer.h"
#include "sdk/c/join/owner.h"

enum source {
    FROM_CONTROL,
    FROM_GVISOR,
    FROM_CHILDREN,
    FROM_WATCH,
    FROM_GATE,
    FROM_JOIN_SLOTS,
    SOURCES
};

/* The clock of `limit time ... grace`. The supervisor keeps that of the limit itself. */
struct grace {
    int64_t begins_ms; /* 0 if the policy has none */
    bool has_begun;
};

struct init {
    const struct sandbox *sandbox;
    struct pollfd sources[SOURCES + MOST_QUESTIONS]; /* the rest await replies */
    struct watch watch;
    struct usage_meter meter;
    struct grace grace;
    pid_t command;      /* of a plain run */
    struct runsc runsc; /* under `isolation gvisor` */
};

struct waited {
    pid_t pid;
    int status;
};

static struct join_slots slots; /* of a held sandbox */

static void end_workload(void)
{
    join_slots_close(&slots);
    if (getpid() != 1)
        end_descendants(-1);
    else
        kill(-1, SIGKILL);
}

static _Noreturn void finish(const struct init *init, int status)
{
    end_workload();
    /* The kernel adds a process's use to init's only if init reaps it. */
    while (init->sandbox->launch->options.audit != NULL && waitpid(-1, NULL, __WALL) > 0)
        continue;
    /* A command that was told to stop has not finished its work, whatever status it gives. */
    if (init->grace.has_begun && init->command != 0)
        channel_send(init->sandbox->control, MESSAGE_LIMIT, LIMIT_TIME, -1);
    else
        channel_send(init->sandbox->control, MESSAGE_EXITED, status, -1);
    _exit(0);
}

/* Returns a copy of the command. Anyone inside may read init's command line, so it is blanked. */
static char **blank_command_line(const struct options *options)
{
    LIST(char *) command = {0};
    for (char *const *word = options->command; *word != NULL; word++)
        *PUSH(command) = format_text("%s", *word);
    *PUSH(command) = NULL;
    for (char *const *word = options->arguments + 1; *word != NULL; word++)
        explicit_bzero(*word, strlen(*word));
    return command.items;
}

/* A holder has no command to pass a signal to. Like any server, it ends when it is asked to. */
static void signal_holder(const struct init *init, int number)
{
    struct sigaction action;
    if (number == SIGKILL)
        finish(init, STATUS_SIGNAL + SIGKILL);
    must(sigaction(number, NULL, &action), "examine a signal");
    if (action.sa_handler == SIG_IGN)
        return;
    if (number == SIGTSTP)
        channel_send(init->sandbox->control, MESSAGE_STOPPED, 0, -1);
    else if (number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGQUIT)
        finish(init, 0);
}

/* Call it as the command starts. */
static struct grace grace_open(const struct sandbox *sandbox)
{
    const struct limit *time = policy_limit(&sandbox->launch->bundle.policy, LIMIT_TIME);
    if (time == NULL || time->grace == 0)
        return (struct grace){0};
    return (struct grace){.begins_ms = now_ms() + (int64_t)(time->value - time->grace)};
}

/* A timeout for `poll`. */
static int grace_wait_ms(const struct grace *grace)
{
    if (grace->begins_ms == 0 || grace->has_begun)
        return -1;
    const int64_t left = grace->begins_ms - now_ms();
    return (int)MIN(MAX(left, 0), INT_MAX);
}

/* Returns true once, when the commands must get SIGTERM, and reports that to the monitor. */
static bool grace_begins(struct grace *grace, const struct sandbox *sandbox)
{
    if (grace_wait_ms(grace) != 0)
        return false;
    const struct limit *time = policy_limit(&sandbox->launch->bundle.policy, LIMIT_TIME);
    const struct event event = {.kind = EVENT_LIMIT, .cause = CAUSE_BUDGET, .origin = time->origin};
    packet_report(sandbox->events, event, "time is nearly up, so the command was sent SIGTERM", "");
    grace->has_begun = true;
    return true;
}

/* A sandbox that has an owner hears MESSAGE_GO a second time, when it is handed out. */
static void start_clocks(struct init *init)
{
    init->grace = grace_open(init->sandbox);
    usage_meter_start(&init->meter);
}

static void on_control(struct init *init)
{
    struct message message;
    if (!channel_receive(init->sandbox->control, &message, NULL))
        finish(init, STATUS_FAILURE);
    if (message.kind == MESSAGE_USAGE)
        usage_meter_report(&init->meter, init->sandbox->events);
    else if (message.kind == MESSAGE_GO)
        start_clocks(init);
    else if (message.kind == MESSAGE_CHECK)
        join_slots_checked(&slots, message.value);
    else if (init->command == 0)
        signal_holder(init, message.value);
    else
        command_signal(init->sandbox, init->command, message.value, message.kind != MESSAGE_SIGNAL);
}

static void on_gvisor(struct init *init)
{
    if (!runsc_forward_events(init->sandbox, &init->watch.refusals))
        init->sources[FROM_GVISOR].fd = -1;
}

static _Noreturn void on_end_of_runsc(const struct init *init, int status)
{
    runsc_explain_end(&init->runsc, init->sandbox, status);
    finish(init, STATUS_FAILURE);
}

static void on_command(const struct init *init, int status)
{
    const struct sandbox *sandbox = init->sandbox;
    if (WIFSTOPPED(status)) {
        channel_send(sandbox->control, MESSAGE_STOPPED, sandbox->plan->streams.interactive, -1);
        return;
    }
    interception_explain(&sandbox->interception, sandbox->launch, status);
    finish(init, workload_status(status));
}

/* All statuses are collected before any thread is resumed, so a busy one starves no other. */
static void on_children(struct init *init)
{
    struct signalfd_siginfo signal;
    must(read(init->sources[FROM_CHILDREN].fd, &signal, sizeof(signal)), "read a signal");
    LIST(struct waited) batch = {0};
    struct waited next = {0};
    while ((next.pid = waitpid(-1, &next.status, WNOHANG | WUNTRACED | __WALL)) > 0)
        *PUSH(batch) = next;
    if (next.pid < 0 && errno != ECHILD)
        fail("cannot wait for the workload: %m");
    if (init->runsc.pid != 0) /* a command's events come before its status */
        on_gvisor(init);
    FOR_EACH(waited, batch) {
        if (waited->pid == init->runsc.pid && !WIFSTOPPED(waited->status))
            on_end_of_runsc(init, waited->status);
        machine_reap(&init->sandbox->machine, init->sandbox->control, waited->pid, waited->status);
        if (!watch_status(&init->watch, waited->pid, waited->status))
            continue;
        if (waited->pid == init->command)
            on_command(init, waited->status);
        else
            join_slots_reap(&slots, waited->pid, waited->status);
    }
    free(batch.items);
}

static void on_watch(struct init *init)
{
    if (init->sources[FROM_WATCH].revents & POLLIN)
        watch_notification(&init->watch);
    else
        init->sources[FROM_WATCH].fd = -1; /* No process is left under the filter. */
}

/* The gate lives outside this network namespace, and needs a socket in it for each `listen`. */
static void on_gate(struct init *init)
{
    uint8_t family = 0;
    if (recv(init->sandbox->gate, &family, 1, 0) != 1) {
        init->sources[FROM_GATE].fd = -1;
        return;
    }
    CLOSING const int inside = socket(family == AF_INET6 ? AF_INET6 : AF_INET,
                                      SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    channel_send_bytes(init->sandbox->gate, &family, 1, inside);
}

static void on_join_slots(struct init *init)
{
    (void)init;
    join_slots_serve(&slots);
}

static int open_child_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    return must(signalfd(-1, &signals, SFD_CLOEXEC), "watch for exits");
}

static void ask_to_stop(const struct init *init)
{
    if (init->command == 0)
        join_slots_signal(&slots, SIGTERM);
    else
        command_signal(init->sandbox, init->command, SIGTERM, true);
}

static _Noreturn void serve(struct init *init)
{
    static void (*const handlers[SOURCES])(struct init *) = {on_control, on_gvisor, on_children,
                                                             on_watch,   on_gate,   on_join_slots};
    for (;;) {
        const int wait_ms = sooner_timeout(
            sooner_timeout(usage_meter_wait_ms(&init->meter), grace_wait_ms(&init->grace)),
            sooner_timeout(watch_release_killed(&init->watch), join_slots_catch_up(&slots)));
        const size_t replies = watch_list_replies(&init->watch, init->sources + SOURCES);
        must(poll(init->sources, SOURCES + replies, wait_ms), "wait for the workload");
        watch_take_replies(&init->watch, init->sources + SOURCES, replies);
        for (size_t i = 0; i < SOURCES; i++)
            if (init->sources[i].revents != 0)
                handlers[i](init);
        if (grace_begins(&init->grace, init->sandbox))
            ask_to_stop(init);
        const int spent = usage_meter_check(&init->meter);
        if (spent >= 0) {
            channel_send(init->sandbox->control, MESSAGE_LIMIT, spent, -1);
            end_workload(); /* the supervisor may be suspended */
        }
    }
}

/* Without a pid namespace, orphans come to the nearest subreaper, which must be able to list them.
 */
static void adopt_orphans(void)
{
    pid_list children = {0};
    must(prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), "adopt the workload's orphans");
    if (!list_children(getpid(), getpid(), &children))
        fail("`isolation in-place` needs /proc/PID/task/PID/children to end a run: %m");
    free(children.items);
}

/* Rootless, the core has left init three capabilities of the sandbox's user namespace for this. */
static void finish_network(const struct launch *launch, int channel)
{
    static const unsigned long lent[] = {CAP_NET_ADMIN, CAP_NET_BIND_SERVICE, CAP_SETPCAP};
    redirect_open(launch, channel);
    for (size_t i = 0; i < COUNT_OF(lent); i++)
        must(prctl(PR_CAPBSET_DROP, lent[i], 0, 0, 0), "drop the capabilities");
    service_drop_capabilities(0);
}

/* The keeper lives outside the sandbox, and fills each copy through its tmpfs. */
static void await_kept_files(const struct plan *plan, int keeper)
{
    FOR_EACH(item, plan->kept) {
        if (item->tmpfs == NULL)
            continue;
        CLOSING const int tmpfs =
            must(open(item->tmpfs, O_PATH | O_DIRECTORY | O_CLOEXEC), "open scratch space");
        channel_send(keeper, MESSAGE_DESCRIPTOR, 0, tmpfs);
    }
    channel_await(keeper, MESSAGE_READY);
}

/*
 * Until the builder has exited, this process still sees the host's files, so it reads nothing from
 * the planner before that. The builder's `pivot_root` moves init's root too, but not its working
 * directory.
 */
static enum mounts_state await_builder(void)
{
    int status = 0;
    must(wait(&status), "wait for the sandbox's mounts");
    if (WIFSIGNALED(status))
        fail("the builder was killed by signal %d, so the run was ended", WTERMSIG(status));
    if (WEXITSTATUS(status) != MOUNTS_MADE && WEXITSTATUS(status) != MOUNTS_WRITE_AS_ANOTHER)
        _exit(STATUS_FAILURE); /* it has said why */
    must(chdir("/"), "enter the new root");
    return WEXITSTATUS(status);
}

/*
 * Until it has asked, Linux takes root for the owner of a FUSE mount's top. A rootless sandbox has
 * no such user, and nothing can be made in a directory whose owner is unknown.
 */
static void learn_owners_of_served_directories(const struct plan *plan)
{
    struct stat status;
    FOR_EACH(grant, plan->view.grants)
        if (grant->served != SERVED_NOT)
            (void)stat(grant->path, &status);
}

/* Finishes the core's set-up, receives the plan, and closes every descriptor that init no longer
 * needs. */
static void take_over(struct sandbox *sandbox, struct launch *launch, struct plan *plan)
{
    const int *descriptors = launch->descriptors;
    /* In place, init must outlive the supervisor, to end the workload itself. */
    if (launch->in_place)
        adopt_orphans();
    else
        service_end_with_supervisor(sandbox->control);
    if (launch->gated && !launch->privileged)
        finish_network(launch, sandbox->control);
    if (launch->mounts == MOUNTS_AWAIT_BUILDER)
        launch->mounts = await_builder();
    launch->writes_as_another = launch->mounts == MOUNTS_WRITE_AS_ANOTHER;
    *plan = transfer_await_plan(descriptors[SLOT_PLAN_FROM_PLANNER], launch);
    if (!launch->privileged)
        learn_owners_of_served_directories(plan);
    if (descriptors[SLOT_TO_KEEPER] >= 0)
        await_kept_files(plan, descriptors[SLOT_TO_KEEPER]);
    if (descriptors[SLOT_TO_CLEANUP] >= 0)
        channel_send(descriptors[SLOT_TO_CLEANUP], MESSAGE_READY, 0, -1);
    sandbox->watcher = plan->layout.is_watched ? descriptors[SLOT_PLAN_FROM_PLANNER] : -1;
    if (sandbox->watcher >= 0) /* it may speak to the clean-up from now on */
        channel_send(sandbox->watcher, MESSAGE_READY, 0, -1);
    keep_descriptors((int[]){sandbox->control, sandbox->events, sandbox->gate, sandbox->ruleset,
                             sandbox->listener, descriptors[SLOT_HOLD_CHECKS], sandbox->watcher},
                     7);
}

static struct sandbox *sandbox_of(const struct launch *launch, const struct plan *plan, int channel)
{
    static struct sandbox own;
    own = (struct sandbox){.launch = launch,
                           .plan = plan,
                           .control = channel,
                           .events = launch->descriptors[SLOT_TO_MONITOR],
                           .gate = launch->descriptors[SLOT_INIT_TO_GATE],
                           .ruleset = launch->descriptors[SLOT_RULESET],
                           .watcher = -1,
                           .entrance = -1,
                           .machine.commands = -1,
                           .listener = launch->descriptors[SLOT_HOLD_SOCKET]};
    return &own;
}

static _Noreturn void start(struct sandbox *sandbox, bool keeps_time)
{
    const struct launch *launch = sandbox->launch;
    struct init init = {.sandbox = sandbox, .meter = usage_meter_open(sandbox)};
    char **command = blank_command_line(&sandbox->launch->options);
    must(setsid(), "start a session"); /* away from the launcher's terminal and process group */
    if (runs_in_gvisor(launch))
        init.runsc = runsc_start(sandbox);
    const bool held = sandbox->listener >= 0;
    const struct streams streams = held ? (struct streams){0} : streams_open(sandbox);
    watch_open(&init.watch, sandbox, &slots);
    const int descriptors[SOURCES] = {
        sandbox->control, sandbox->entrance, open_child_signals(), -1, sandbox->gate, -1};
    for (size_t i = 0; i < SOURCES; i++)
        init.sources[i] = (struct pollfd){.fd = descriptors[i], .events = POLLIN};

    spawner_prefer_commands_as_victims(sandbox);
    confine_init_files(sandbox);
    channel_send(sandbox->control, MESSAGE_READY, 0, -1);
    int listener = -1;
    if (held) {
        workload_await_start(sandbox);
        listener = join_slots_open(&slots, sandbox, &init.watch.refusals);
        init.sources[FROM_JOIN_SLOTS].fd = slots.poller;
    } else {
        init.command = workload_start(sandbox, command, &streams, &listener);
    }
    init.grace =
        keeps_time && launch->options.owner == NULL ? grace_open(sandbox) : (struct grace){0};
    watch_listen(&init.watch, listener);
    init.sources[FROM_WATCH].fd = listener;
    fail_through(end_workload);
    /* Only now, and on this thread alone, since no process of the workload may inherit it. */
    service_confine_calls(SERVICE_INIT, (held ? NEEDS_TO_SERVE_JOINERS : 0) |
                                            (launch->gated ? NEEDS_SOCKETS : 0) |
                                            (launch->writes_as_another ? NEEDS_CHMOD : 0));
    serve(&init);
}

int init_serve(struct launch *launch, int channel)
{
    static struct plan plan;
    struct sandbox *sandbox = sandbox_of(launch, &plan, channel);
    take_over(sandbox, launch, &plan);
    /* A name makes guards ask, also in a guest, and outlasts the blanking of the command line. */
    if (owner_has_flag(launch->options.owner, AMBIT_ASK))
        launch->options.name = launch->name;
    if (runs_in_vm(launch)) {
        /* The guest's kernel keeps the one limit, and the size of its memory the other. */
        launch->approximated &= ~(1U << LIMIT_PROCESSES | 1U << LIMIT_MEMORY);
        sandbox->machine = machine_start(launch, &plan, sandbox->events);
    }
    start(sandbox, true);
}

void init_serve_in_guest(const struct launch *launch, const struct plan *plan, int channel)
{
    if (launch->gated)
        finish_network(launch, channel);
    close(launch->descriptors[SLOT_SYSCTL]);
    start(sandbox_of(launch, plan, channel), false);
}
