/* This file starts `ambit-run` for a dry run, and collects its messages. */
#include "compiler/tools/launch/dry_run.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compiler/base/text.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"

/* Nobody can make this file, and it is looked for only when every layer is in force. */
#define NO_COMMAND "/proc/ambit-doctor"
#define MESSAGE_PREFIX "ambit-run: "

enum {
    MOST_OUTPUT = 1 << 20
};

static int hold(const struct compilation *policy)
{
    int file = -1;
    const char *fault = bundle_to_descriptor(policy, &file);
    if (fault != NULL)
        fail("cannot hold the bundle in memory: %s", fault);
    return file;
}

static _Noreturn void exec_enforcer(struct arena *arena, const struct compilation *policy,
                                    text_list options, int output)
{
    must(dup2(output, STDERR_FILENO), "collect the enforcer's messages");
    const int nowhere = must(open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null");
    must(dup2(nowhere, STDIN_FILENO), "close the enforcer's input");
    must(dup2(nowhere, STDOUT_FILENO), "close the enforcer's output");

    text_list words = {0};
    *APPEND(arena, words) = enforcer_path(arena);
    FOR_EACH(option, options)
        *APPEND(arena, words) = *option;
    *APPEND(arena, words) = arena_format(arena, "/proc/self/fd/%d", hold(policy));
    *APPEND(arena, words) = "--";
    *APPEND(arena, words) = NO_COMMAND;
    *APPEND(arena, words) = NULL;
    execv(words.items[0], (char *const *)words.items);
    fail("cannot start %s: %m", words.items[0]);
}

static text_list split_messages(struct arena *arena, char *output)
{
    text_list messages = {0};
    for (const char *line; (line = strsep(&output, "\n")) != NULL;) {
        line += has_prefix(line, MESSAGE_PREFIX) ? strlen(MESSAGE_PREFIX) : 0;
        if (*line != '\0' && strstr(line, NO_COMMAND) == NULL)
            *APPEND(arena, messages) = arena_copy(arena, line, strlen(line));
    }
    return messages;
}

struct dry_run_result dry_run(struct arena *arena, const struct compilation *policy,
                              text_list options)
{
    int ends[2];
    must(pipe2(ends, O_CLOEXEC), "make a pipe");
    const pid_t enforcer = must(fork(), "start ambit-run");
    if (enforcer == 0)
        exec_enforcer(arena, policy, options, ends[1]);
    close(ends[1]);
    size_t size = 0;
    FREEING char *const output = read_all(ends[0], MOST_OUTPUT, &size);
    close(ends[0]);
    int status = 0;
    must(waitpid(enforcer, &status, 0), "wait for ambit-run");
    status = WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNAL + WTERMSIG(status);

    struct dry_run_result attempt = {status == STATUS_NOT_FOUND, split_messages(arena, output)};
    if (!attempt.started && attempt.messages.count == 0)
        *APPEND(arena, attempt.messages) = arena_format(arena, "ambit-run ended with %d", status);
    return attempt;
}
