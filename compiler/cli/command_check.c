/* `ambit check` compiles policies and reports their errors and warnings. It writes no bundle. */
#include <string.h>

#include "compiler/base/diagnostics_report.h"
#include "compiler/cli/command.h"
#include "compiler/review/policy_files.h"

static bool is_among(const struct diagnostic *diagnostic, const struct diagnostics *all,
                     size_t count)
{
    for (const struct diagnostic *known = all->list.items; count > 0; known++, count--)
        if (known->span.offset == diagnostic->span.offset &&
            strcmp(known->span.source->path, diagnostic->span.source->path) == 0 &&
            strcmp(known->problem.message, diagnostic->problem.message) == 0)
            return true;
    return false;
}

/* What is wrong with a file that several policies use is reported once. */
static void merge(struct diagnostics *all, const struct diagnostics *more)
{
    const size_t earlier = all->list.count;
    all->errors += more->errors;
    all->warnings += more->warnings;
    FOR_EACH(diagnostic, more->list)
        if (is_among(diagnostic, all, earlier))
            --*(diagnostic->warning == NULL ? &all->errors : &all->warnings);
        else
            *APPEND(all->arena, all->list) = *diagnostic;
}

static struct diagnostics check_operands(const struct invocation *call, bool are_modules)
{
    struct diagnostics all = {.arena = call->arena};
    const policy_files files =
        policy_files_compile(call->arena, call->argv + optind, (size_t)(call->argc - optind));
    FOR_EACH(file, files) {
        const bool is_module = are_modules || file->is_used || names_standard_module(file->path);
        const struct diagnostics found =
            is_module ? module_check(call->arena, file->path) : file->compilation->diagnostics;
        merge(&all, &found);
    }
    return all;
}

static int run(const struct invocation *call)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},
        {"sarif", no_argument, NULL, 'a'},
        {"strict", no_argument, NULL, 's'},
        {"module", no_argument, NULL, 'm'},
        {0},
    };
    int format = 0;
    bool strict = false;
    bool are_modules = false;
    for (int option; (option = command_option(call, "", options)) != OPTIONS_END;) {
        if (option == OPTION_REFUSED)
            return STATUS_CANNOT_ANSWER;
        if (option == 's')
            strict = true;
        else if (option == 'm')
            are_modules = true;
        else if (format != 0 && format != option)
            return command_misused(call, "choose one of `--json` and `--sarif`");
        else
            format = option;
    }
    if (optind == call->argc)
        return command_misused(call, "name a policy");

    const struct diagnostics found = check_operands(call, are_modules);
    if (format == 'j')
        report_json(&found, stdout);
    else if (format == 'a')
        report_sarif(&found, stdout);
    else
        report_text(&found, stderr);
    if (found.errors > 0)
        return STATUS_CANNOT_ANSWER;
    return strict && found.warnings > 0 ? STATUS_NO : STATUS_YES;
}

const struct command command_check = {
    .name = "check",
    .summary = "Report a policy's errors and warnings",
    .usage = "POLICY... [--json|--sarif] [--strict] [--module]",
    .details =
        "The status is 2 if a policy has an error. A rule's `because \"reason\"` accepts the\n"
        "warnings about it. A file that another of the files uses is checked as a module.\n\n"
        "  --module  check each file as a module, which needs no limits and may refer to\n"
        "            parameters that it does not declare\n"
        "  --strict  give status 1 if there is a warning\n"
        "  --json    print the findings as JSON\n"
        "  --sarif   print them as SARIF 2.1.0, for code scanning\n",
    .example = "ambit check agent.ambit --strict",
    .run = run,
};
