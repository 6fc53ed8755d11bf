/* `ambit show` prints all that a policy or a bundle allows, or what one back end made of it. */
#include "compiler/back/compile.h"
#include "compiler/cli/command.h"
#include "compiler/review/show/listings.h"
#include "compiler/review/show/summary.h"

enum view {
    VIEW_TEXT,
    VIEW_JSON,
    VIEW_MARKDOWN,
    VIEW_SECCOMP,
    VIEW_EGRESS,
    VIEW_MOUNTS
};

static void (*const summaries[])(const struct summary *summary, FILE *out) = {
    [VIEW_TEXT] = summary_print_text,
    [VIEW_JSON] = summary_print_json,
    [VIEW_MARKDOWN] = summary_print_markdown,
};

static void (*const listings[])(const struct bundle *bundle, FILE *out) = {
    [VIEW_SECCOMP] = list_seccomp,
    [VIEW_EGRESS] = list_egress,
    [VIEW_MOUNTS] = list_mounts,
};

static int run(const struct invocation *call)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, VIEW_JSON},
        {"markdown", no_argument, NULL, VIEW_MARKDOWN},
        {"seccomp", no_argument, NULL, VIEW_SECCOMP},
        {"egress", no_argument, NULL, VIEW_EGRESS},
        {"mounts", no_argument, NULL, VIEW_MOUNTS},
        {0},
    };
    const int view = command_format(call, options);
    if (view == OPTION_REFUSED)
        return STATUS_CANNOT_ANSWER;
    const char *path = command_operand(call, "a policy or a bundle");
    if (path == NULL)
        return STATUS_CANNOT_ANSWER;

    const struct compilation *result = command_policy(call, path);
    if (result == NULL)
        return STATUS_CANNOT_ANSWER;
    if (view >= VIEW_SECCOMP) {
        listings[view](&result->bundle, stdout);
        return STATUS_YES;
    }
    struct summary summary = *summary_make(call->arena, &result->bundle);
    /* A policy has none: that of its bundle depends on the options that it was compiled with. */
    if (result->units.list.count == 0)
        summary.checksum = result->bundle.checksum;
    summaries[view](&summary, stdout);
    return STATUS_YES;
}

const struct command command_show = {
    .name = "show",
    .summary = "Show all that a policy or a bundle allows, riskiest first",
    .usage = "POLICY|BUNDLE [--json|--markdown|--seccomp|--egress|--mounts]",
    .details = "The standard library and the baseline are included.\n\n"
               "  --json      the same for tools, with each rule's file, line and reason\n"
               "  --markdown  the same for a pull request\n"
               "  --seccomp   the system call filter, disassembled\n"
               "  --egress    the tables of the connect filter\n"
               "  --mounts    the mount plan\n",
    .example = "ambit show agent.ambit",
    .run = run,
};
