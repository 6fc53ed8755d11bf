/* `ambit check` compiles a policy and reports its errors and warnings. It writes no bundle. */
#include "compiler/back/compile.h"
#include "compiler/base/diagnostics_report.h"
#include "compiler/cli/command.h"

static int run(const struct invocation *call)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},
        {"sarif", no_argument, NULL, 'a'},
        {"strict", no_argument, NULL, 's'},
        {0},
    };
    int format = 0;
    bool strict = false;
    for (int option; (option = command_option(call, "", options)) != OPTIONS_END;) {
        if (option == OPTION_REFUSED)
            return STATUS_CANNOT_ANSWER;
        if (option == 's')
            strict = true;
        else if (format != 0 && format != option)
            return command_misused(call, "choose one of `--json` and `--sarif`");
        else
            format = option;
    }
    const char *policy = command_operand(call, "a policy");
    if (policy == NULL)
        return STATUS_CANNOT_ANSWER;

    const struct diagnostics *found = &compile_file(call->arena, policy, ARCH_NATIVE)->diagnostics;
    if (format == 'j')
        report_json(found, stdout);
    else if (format == 'a')
        report_sarif(found, stdout);
    else
        report_text(found, stderr);
    if (found->errors > 0)
        return STATUS_CANNOT_ANSWER;
    return strict && found->warnings > 0 ? STATUS_NO : STATUS_YES;
}

const struct command command_check = {
    .name = "check",
    .summary = "Report a policy's errors and warnings",
    .usage = "POLICY [--json|--sarif] [--strict]",
    .details =
        "The status is 2 if the policy has an error. A rule's `because \"reason\"` accepts the\n"
        "warnings about it.\n\n"
        "  --strict  give status 1 if there is a warning\n"
        "  --json    print the findings as JSON\n"
        "  --sarif   print them as SARIF 2.1.0, for code scanning\n",
    .example = "ambit check agent.ambit --strict",
    .run = run,
};
