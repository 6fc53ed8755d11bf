/* This file searches the user's PATH, and is the only place where `ambit init` starts a program. */
#include "compiler/tools/init/user_tools.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"

enum {
    TIMEOUT_SECONDS = 30
};

text_list user_search_path(struct arena *arena)
{
    text_list directories = {0};
    char *rest = arena_format(arena, "%s", variable_value("PATH") ?: "/usr/bin:/bin");
    for (const char *entry; (entry = strsep(&rest, ":")) != NULL;) {
        const char *directory = entry[0] == '/' ? real_path(arena, entry) : NULL;
        if (directory != NULL && !list_has(&directories, directory))
            *APPEND(arena, directories) = directory;
    }
    return directories;
}

const char *user_directory_of(struct arena *arena, const char *name)
{
    const text_list directories = user_search_path(arena);
    FOR_EACH(directory, directories) {
        const char *path = arena_format(arena, "%s/%s", *directory, name);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
            return *directory;
    }
    return NULL;
}

/* It ends with a directory that has no programs, since an empty PATH would mean `.`. */
static const char *path_outside_workspace(const struct outline *outline)
{
    struct buffer path = {.arena = outline->arena};
    const text_list directories = user_search_path(outline->arena);
    FOR_EACH(directory, directories)
        if (!path_within(*directory, outline->workspace) && strchr(*directory, ':') == NULL)
            buffer_add(&path, arena_format(outline->arena, "%s:", *directory));
    buffer_add(&path, "/nonexistent");
    return buffer_text(&path);
}

static _Noreturn void become_tool(const struct outline *outline, const char *variable,
                                  const char *const *command, int output)
{
    const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    /* Without the second variable, rustup would download a toolchain that it lacks. */
    if (dup2(output, STDOUT_FILENO) < 0 || dup2(nothing, STDIN_FILENO) < 0 ||
        dup2(nothing, STDERR_FILENO) < 0 || chdir("/") < 0 ||
        setenv("PATH", path_outside_workspace(outline), true) < 0 ||
        setenv("RUSTUP_AUTO_INSTALL", "0", true) < 0 ||
        (variable != NULL && putenv(arena_format(outline->arena, "%s", variable)) != 0))
        _exit(EXIT_FAILURE);
    alarm(TIMEOUT_SECONDS);
    execvp(command[0], (char *const *)command);
    _exit(EXIT_FAILURE);
}

json_t *user_tool_ask(const struct outline *outline, const char *variable,
                      const char *const *command)
{
    CLOSING const int output = must(memfd_create("answer", MFD_CLOEXEC), "make a file in memory");
    (void)signal(SIGCHLD, SIG_DFL); /* if it is ignored, no child leaves a status */
    const pid_t child = must(fork(), "start a package manager");
    if (child == 0)
        become_tool(outline, variable, command, output);
    int status = 0;
    if (waitpid(child, &status, 0) < 0 || status != 0 || lseek(output, 0, SEEK_SET) < 0)
        return NULL;
    return json_loadfd(output, 0, NULL);
}
