/*
 * This file forks the command, has init trace it, and executes it once it is confined. Init calls
 * it with the workload's user and no capability.
 */
#include "enforcer/services/init/workload.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/match/places.h"
#include "enforcer/services/init/confine.h"
#include "enforcer/services/init/execute.h"
#include "enforcer/services/init/gvisor/proxy.h"
#include "enforcer/services/init/intercept/tracer.h"
#include "enforcer/services/init/probe/probe.h"
#include "enforcer/services/vm/host/relay.h"

void workload_lead_group(int terminal)
{
    must(setpgid(0, 0), "start a process group");
    if (terminal >= 0)
        must(tcsetpgrp(terminal, getpid()), "put the command in the foreground");
}

/* A transient error must not start the command somewhere else, where its relative paths do harm. */
static bool enter(const char *directory)
{
    if (chdir(directory) == 0)
        return true;
    if (errno != ENOENT && errno != ENOTDIR && errno != EACCES)
        fail("cannot enter %s: %m", directory);
    return false;
}

const char *workload_enter(const struct sandbox *sandbox, const char *directory)
{
    const struct policy *policy = &sandbox->launch->bundle.policy;
    const struct workdir_rule *rule = policy_workdir(policy);
    if (rule != NULL && !enter(sandbox->plan->directory))
        fail_rule(policy, rule->origin, "cannot enter %s: %m%s", sandbox->plan->directory,
                  errno == ENOENT ? "; it must exist, and a rule such as `read` must show it" : "");
    if (rule != NULL)
        return sandbox->plan->directory;
    if (directory != NULL && enter(directory))
        return directory;
    if (enter(sandbox->launch->home))
        return sandbox->launch->home;
    must(chdir("/"), "enter the working directory");
    return "/";
}

static void report_stop(int control, bool interactive)
{
    channel_send(control, MESSAGE_STOPPED, interactive, -1);
}

/* The guest has the command already, so the request only describes the streams. */
static _Noreturn void become_relay(struct sandbox *sandbox, int channel)
{
    const struct join_request request = {.size = sizeof(request),
                                         .streams = sandbox->plan->streams};
    keep_descriptors((int[]){sandbox->machine.commands, sandbox->control, channel}, 3);
    tracer_await(channel, &sandbox->interception, sizeof(sandbox->interception));
    _exit(relay_serve(sandbox->machine.commands, &request, report_stop, sandbox->control).status);
}

static _Noreturn void become_command(struct sandbox *sandbox, char *const *command, int terminal,
                                     int channel)
{
    workload_lead_group(terminal);
    if (has_machine(sandbox))
        become_relay(sandbox, channel);
    const bool is_proxy = sandbox->entrance >= 0;
    keep_descriptors(/* all close on exec */
                     (int[]){sandbox->ruleset, channel, sandbox->entrance,
                             is_proxy ? sandbox->control : -1},
                     4);
    workload_enter(sandbox, sandbox->plan->directory);
    tracer_await(channel, &sandbox->interception, sizeof(sandbox->interception));
    if (is_proxy)
        proxy_run(sandbox, command, sandbox->plan->environment, &sandbox->launch->signal_mask, -1,
                  0);

    must(sigprocmask(SIG_SETMASK, &sandbox->launch->signal_mask, NULL), "restore the signal mask");
    if (sandbox->launch->options.probe)
        probe_answer(sandbox, command, channel);
    const char *file = command_find(sandbox, command[0]);
    confine(sandbox, channel);
    command_execute(sandbox, file, command, sandbox->plan->environment);
}

void workload_await_start(const struct sandbox *sandbox)
{
    CLOSING const int watcher = sandbox->watcher;
    channel_await(sandbox->control, MESSAGE_GO);
    if (watcher >= 0)
        channel_await(watcher, MESSAGE_GO);
}

pid_t workload_start(struct sandbox *sandbox, char *const *command, const struct streams *streams,
                     int *listener)
{
    struct interception *interception = &sandbox->interception;
    int ends[2];
    channel_open(ends);
    /*
     * Init can trace and read only a dumpable process, and the child inherits that state. Init
     * leaves it again before the child may go on, so no workload ever finds init in it.
     */
    must(prctl(PR_SET_DUMPABLE, 1, 0, 0, 0), "let init watch the command");
    const pid_t pid = must(fork(), "start the command");
    streams_adopt(streams); /* not sooner, or a failed fork would be reported into their pipes */
    if (pid == 0)
        become_command(sandbox, command, streams->terminal, ends[1]);
    must(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "forbid tracing");
    close(ends[1]);
    CLOSING const int channel = ends[0];

    const bool refused = interception->method == INTERCEPT_BY_PTRACE && !tracer_attach(pid, false);
    workload_await_start(sandbox);
    if (refused)
        *interception = interception_without_ptrace(sandbox->launch, sandbox->plan);
    tracer_release(channel, interception, sizeof(*interception));
    struct message message;
    *listener = -1;
    if (interception->method == INTERCEPT_BY_NOTIFICATION)
        channel_receive(channel, &message, listener);
    return pid;
}

int workload_status(int wait_status)
{
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status)
                                  : STATUS_SIGNAL + WTERMSIG(wait_status);
}
