/*
 * This file looks the command up on the policy's search path, executes it, and signals it. It runs
 * in init, or in a child or thread that is about to start a command, with the workload's user and
 * no capability.
 */
#include "enforcer/services/init/execute.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/init/diagnose.h"
#include "enforcer/services/vm/host/relay.h"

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

const char *command_find(const struct sandbox *sandbox, const char *name)
{
    const char *file = look_up(&sandbox->plan->view, name);
    if (file == NULL)
        refuse(name, STATUS_NOT_FOUND, diagnose_absence(sandbox, name));
    return file;
}

void command_execute(const struct sandbox *sandbox, const char *file, char *const *command,
                     const char *const *environment)
{
    execve(file, command, (char *const *)environment);
    const int error = errno;
    if ((error == ENOENT || error == ENOTDIR) && access(file, F_OK) < 0)
        refuse(command[0], STATUS_NOT_FOUND, diagnose_absence(sandbox, command[0]));
    refuse(command[0], STATUS_NOT_ALLOWED, diagnose_refusal(&sandbox->plan->view, file, error));
}

/* See gvisor/proxy.h for `sigqueue`. */
void command_signal(const struct sandbox *sandbox, pid_t command, int number, bool to_group)
{
    if (has_machine(sandbox)) {
        relay_signal(command, number, to_group);
        return;
    }
    if (to_group && kill(-command, number) == 0)
        return;
    if (sandbox->entrance >= 0)
        sigqueue(command, number, (union sigval){0});
    else
        kill(command, number);
}
