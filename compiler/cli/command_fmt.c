/* `ambit fmt` rewrites policy files in the standard layout, or checks that they have it. */
#include <string.h>
#include <sys/param.h>

#include "compiler/base/diagnostics_report.h"
#include "compiler/base/file_io.h"
#include "compiler/base/text.h"
#include "compiler/cli/command.h"
#include "compiler/front/load/load_policy.h"
#include "compiler/review/format.h"

static int format_file(const struct invocation *call, const char *path, bool check)
{
    struct diagnostics diagnostics = {.arena = call->arena};
    const struct tree *tree = load_tree(path, &diagnostics);
    diagnostics_sort(&diagnostics);
    report_errors(&diagnostics, stderr);
    if (diagnostics.errors > 0)
        return STATUS_CANNOT_ANSWER;

    const char *text = format_tree(call->arena, tree);
    if (strcmp(text, tree->source->text) == 0)
        return STATUS_YES;
    if (check) {
        (void)printf("%s: not formatted; `ambit fmt` rewrites it\n", shown(call->arena, path));
        return STATUS_NO;
    }
    const char *fault = file_replace(call->arena, path, text, strlen(text));
    return fault == NULL ? STATUS_YES : command_fail(call, "cannot write `%s`: %s", path, fault);
}

static int run(const struct invocation *call)
{
    static const struct option options[] = {{"check", no_argument, NULL, 'c'}, {0}};
    bool check = false;
    for (int option; (option = command_option(call, "", options)) != OPTIONS_END; check = true)
        if (option == OPTION_REFUSED)
            return STATUS_CANNOT_ANSWER;
    if (optind == call->argc)
        return command_misused(call, "name a policy");

    int worst = STATUS_YES;
    for (int i = optind; i < call->argc; i++) {
        const int status = format_file(call, call->argv[i], check);
        worst = MAX(worst, status);
    }
    return worst;
}

const struct command command_fmt = {
    .name = "fmt",
    .summary = "Rewrite policies in the standard layout",
    .usage = "[--check] POLICY...",
    .details =
        "Only white space and the case of keywords and methods change. Comments, the order of\n"
        "rules and line breaks in lists stay. A file with a syntax error is left alone.\n\n"
        "  --check  change nothing; name the files that would change, and give status 1\n",
    .example = "ambit fmt --check agent.ambit",
    .run = run,
};
