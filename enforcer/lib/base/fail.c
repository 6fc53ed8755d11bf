/* Prints the one-line messages of every process, and ends a process that has failed. */
#include "enforcer/lib/base/fail.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#include "enforcer/lib/base/printable.h"

#define MESSAGE_MAX 2048

static const char *speaker = "ambit-run";
static int failure_status = STATUS_FAILURE;
static void (*undo_hook)(void);
static message_hook *explain_hook;

__attribute__((format(printf, 3, 0))) static void say(bool fatal, const char *about,
                                                      const char *format, va_list arguments)
{
    char message[MESSAGE_MAX];
    const int start = snprintf(message, sizeof(message), "%s%s", about, *about ? ": " : "");
    (void)vsnprintf(message + start, sizeof(message) - (size_t)start, format, arguments);
    if (explain_hook != NULL)
        explain_hook(message, sizeof(message), fatal);
    char safe[2 * MESSAGE_MAX];
    printable(message, safe, sizeof(safe));
    /* While a workload has the terminal, it is raw, and a newline does not return the cursor. */
    struct termios modes;
    const bool is_raw = tcgetattr(STDERR_FILENO, &modes) == 0 && !(modes.c_oflag & OPOST);
    (void)dprintf(STDERR_FILENO, "%s: %s%s", speaker, safe, is_raw ? "\r\n" : "\n");
}

static _Noreturn void stop(void)
{
    void (*const undo)(void) = undo_hook;
    undo_hook = NULL;
    if (undo != NULL)
        undo();
    _exit(failure_status);
}

void notice(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(false, "", format, arguments);
    va_end(arguments);
}

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(true, "", format, arguments);
    va_end(arguments);
    stop();
}

void fail_rule(const struct policy *policy, origin_id origin, const char *format, ...)
{
    const int error = errno;
    char rule[MESSAGE_MAX / 2];
    policy_cite(policy, origin, rule, sizeof(rule));
    errno = error;

    va_list arguments;
    va_start(arguments, format);
    say(true, rule, format, arguments);
    va_end(arguments);
    stop();
}

int must(long result, const char *action)
{
    if (result < 0)
        fail("cannot %s: %m", action);
    return (int)result;
}

void fail_as(const char *program, int status)
{
    speaker = program;
    failure_status = status;
}

void fail_through(void (*undo)(void))
{
    undo_hook = undo;
}

void fail_explained_by(message_hook *explain)
{
    explain_hook = explain;
}
