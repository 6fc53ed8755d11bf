#include "enforcer/helper/init/workload.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/base/fail.h"
#include "enforcer/helper/init/confine.h"
#include "enforcer/helper/init/execute.h"
#include "enforcer/helper/probe/probe.h"

void workload_lead_group(int terminal)
{
    must(setpgid(0, 0), "start a process group");
    if (terminal >= 0)
        must(tcsetpgrp(terminal, getpid()), "put the command in the foreground");
}

/* A passing error must not start the command somewhere else, where its relative paths do harm. */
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
    if (directory != NULL && enter(directory))
        return directory;
    if (enter(sandbox->launch->home))
        return sandbox->launch->home;
    must(chdir("/"), "enter the working directory");
    return "/";
}

pid_t workload_start(const struct sandbox *sandbox, char *const *command, int terminal)
{
    const pid_t pid = must(fork(), "start the command");
    if (pid > 0)
        return pid;

    workload_lead_group(terminal);
    keep_descriptors(&sandbox->ruleset, 1); /* which closes on exec */
    workload_enter(sandbox, sandbox->plan->directory);

    /* Init must be able to read this exec's arguments, like those of every later one. */
    must(prctl(PR_SET_DUMPABLE, 1), "let init watch the command");
    must(sigprocmask(SIG_SETMASK, &sandbox->launch->signal_mask, NULL), "restore the signal mask");
    if (sandbox->launch->options.probe)
        probe_answer(sandbox, command);

    const char *file = command_find(sandbox, command[0]);
    confine(sandbox);
    command_execute(sandbox, file, command, sandbox->plan->environment);
}

int workload_status(int wait_status)
{
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status)
                                  : STATUS_SIGNAL + WTERMSIG(wait_status);
}
