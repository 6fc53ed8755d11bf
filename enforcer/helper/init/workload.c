#include "enforcer/helper/init/workload.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/base/fail.h"
#include "enforcer/helper/init/confine.h"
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

/* As a shell would: the first that may be run, else the first there is, for its error. */
static const char *look_up(const struct view *view, const char *name)
{
    if (strchr(name, '/') != NULL)
        return name;
    const char *first = NULL;
    FOR_EACH(directory, view->search) {
        struct stat status;
        const char *path = format_text("%s/%s", directory->path, name);
        if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
            continue;
        if (access(path, X_OK) == 0)
            return path;
        first = first != NULL ? first : path;
    }
    return first;
}

static _Noreturn void refuse(const char *name, int status, const char *why)
{
    notice("cannot run %s: %s", name, why);
    _exit(status);
}

static const char *why_denied(const struct view *view, const char *file)
{
    char real[PATH_MAX];
    struct stat status;
    if (realpath(file, real) == NULL || stat(real, &status) < 0)
        return strerror(errno);
    if (!S_ISREG(status.st_mode))
        return "it is not a file";
    if (!match_path(&view->grants, real).runnable)
        return "the policy does not allow it";
    return access(real, X_OK) < 0 ? "it is not executable"
                                  : "the policy does not allow its interpreter";
}

const char *workload_find(const struct sandbox *sandbox, const char *name)
{
    const char *file = look_up(&sandbox->plan->view, name);
    if (file == NULL)
        refuse(name, STATUS_NOT_FOUND, "not found on the policy's search path");
    return file;
}

void workload_execute(const struct sandbox *sandbox, const char *file, char *const *command,
                      const char *const *environment)
{
    execve(file, command, (char *const *)environment);
    const int error = errno;
    if ((error == ENOENT || error == ENOTDIR) && access(file, F_OK) < 0)
        refuse(command[0], STATUS_NOT_FOUND, "not found inside the sandbox");
    if (error == ENOENT)
        refuse(command[0], STATUS_NOT_ALLOWED,
               "its interpreter is not visible; a program needs `use std/base`, and a script a "
               "`run` rule for its interpreter");
    if (error == EACCES)
        refuse(command[0], STATUS_NOT_ALLOWED, why_denied(&sandbox->plan->view, file));
    refuse(command[0], STATUS_NOT_ALLOWED, error == EPERM ? "it was refused" : strerror(error));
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

    const char *file = workload_find(sandbox, command[0]);
    confine(sandbox);
    workload_execute(sandbox, file, command, sandbox->plan->environment);
}

int workload_status(int wait_status)
{
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status)
                                  : STATUS_SIGNAL + WTERMSIG(wait_status);
}
