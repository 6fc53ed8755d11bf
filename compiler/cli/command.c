/* This file holds what the sub-commands share: it reads their options and reports their misuse. */
#include "compiler/cli/command.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "compiler/back/compile.h"
#include "compiler/base/diagnostics_report.h"
#include "compiler/base/suggestion.h"
#include "compiler/base/text.h"
#include "compiler/tools/runs/running.h"

enum {
    MAX_MESSAGE = 8192
};

__attribute__((format(printf, 2, 0))) static int
print_failure(const struct invocation *call, const char *format, va_list arguments)
{
    char message[MAX_MESSAGE];
    (void)vsnprintf(message, sizeof(message), format, arguments);
    (void)fprintf(stderr, "ambit %s: %s\n", call->command->name, shown(call->arena, message));
    return call->command->failure != 0 ? (int)call->command->failure : STATUS_CANNOT_ANSWER;
}

int command_fail(const struct invocation *call, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int status = print_failure(call, format, arguments);
    va_end(arguments);
    return status;
}

int command_misused(const struct invocation *call, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int status = print_failure(call, format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "usage: ambit %s %s\n", call->command->name, call->command->usage);
    return status;
}

static void refuse_option(const struct invocation *call, const struct option *options)
{
    const char *typed = call->argv[optind - 1];
    if (optopt != 0 && !has_prefix(typed, "--"))
        typed = arena_format(call->arena, "-%c", optopt);
    struct suggestion suggestion = {.typed = typed};
    for (; options->name != NULL; options++)
        suggestion_offer(&suggestion, arena_format(call->arena, "--%s", options->name));
    command_misused(call, "unknown option `%s`; %s", typed,
                    suggestion_hint(call->arena, &suggestion, "`--help` lists the options"));
}

int command_option(const struct invocation *call, const char *letters, const struct option *options)
{
    const int option = getopt_long(call->argc, call->argv,
                                   arena_format(call->arena, ":%s", letters), options, NULL);
    if (option == ':')
        command_misused(call, "`%s` needs a value", call->argv[optind - 1]);
    else if (option == '?')
        refuse_option(call, options);
    return option == ':' ? OPTION_REFUSED : option;
}

int command_format(const struct invocation *call, const struct option *formats)
{
    int format = 0;
    for (int option; (option = command_option(call, "", formats)) != OPTIONS_END; format = option) {
        if (option == OPTION_REFUSED)
            return option;
        if (format != 0 && format != option) {
            command_misused(call, "choose one format");
            return OPTION_REFUSED;
        }
    }
    return format;
}

const char *command_operand(const struct invocation *call, const char *what)
{
    if (optind + 1 == call->argc)
        return call->argv[optind];
    if (optind >= call->argc)
        command_misused(call, "name %s", what);
    else
        command_misused(call, "unexpected `%s`", call->argv[optind + 1]);
    return NULL;
}

int command_options_end(const struct invocation *call)
{
    int end = 1;
    while (end < call->argc && strcmp(call->argv[end], "--") != 0)
        end++;
    return end;
}

const struct compilation *command_policy(const struct invocation *call, const char *path)
{
    const struct compilation *result = compile_or_read(call->arena, path);
    report_errors(&result->diagnostics, stderr);
    return result->bytes != NULL ? result : NULL;
}

bool command_find_run(const struct invocation *call, struct running *run)
{
    const char *name = command_operand(call, "a run");
    const char *fault = name != NULL ? running_find(call->arena, name, run) : NULL;
    if (fault != NULL)
        command_fail(call, "%s", fault);
    return name != NULL && fault == NULL;
}

bool arch_parse(const char *name, enum bundle_arch *arch)
{
    static const struct {
        const char *name;
        enum bundle_arch arch;
    } names[] = {
        {"x86_64", ARCH_X86_64},   {"x86-64", ARCH_X86_64}, {"amd64", ARCH_X86_64},
        {"aarch64", ARCH_AARCH64}, {"arm64", ARCH_AARCH64},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(name, names[i].name) == 0) {
            *arch = names[i].arch;
            return true;
        }
    return false;
}
