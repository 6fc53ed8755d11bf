#include "enforcer/helper/init/execute.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/base/fail.h"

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

const char *command_find(const struct sandbox *sandbox, const char *name)
{
    const char *file = look_up(&sandbox->plan->view, name);
    if (file == NULL)
        refuse(name, STATUS_NOT_FOUND, "not found on the policy's search path");
    return file;
}

void command_execute(const struct sandbox *sandbox, const char *file, char *const *command,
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
