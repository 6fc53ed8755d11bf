#include "compiler/backend/listing.h"
#include "compiler/cli/command.h"
#include "compiler/compile.h"
#include "compiler/report/report.h"

enum view {
    VIEW_NONE,
    VIEW_SECCOMP,
    VIEW_EGRESS,
    VIEW_MOUNTS
};

static void (*const views[])(const struct bundle *bundle, FILE *out) = {
    [VIEW_SECCOMP] = list_seccomp,
    [VIEW_EGRESS] = list_egress,
    [VIEW_MOUNTS] = list_mounts,
};

static int run(const struct invocation *call)
{
    static const struct option options[] = {
        {"seccomp", no_argument, NULL, VIEW_SECCOMP},
        {"egress", no_argument, NULL, VIEW_EGRESS},
        {"mounts", no_argument, NULL, VIEW_MOUNTS},
        {0},
    };
    int view = VIEW_NONE;
    for (int option; (option = command_option(call, "", options)) != OPTIONS_END; view = option) {
        if (option == OPTION_REFUSED)
            return STATUS_CANNOT_ANSWER;
        if (view != VIEW_NONE && view != option)
            return command_misused(call, "choose one listing");
    }
    const char *path = command_operand(call, "a policy or a bundle");
    if (path == NULL)
        return STATUS_CANNOT_ANSWER;
    if (view == VIEW_NONE)
        return command_misused(call, "choose a listing");

    const struct compilation *result = compile_or_read(call->arena, path);
    report_errors(&result->diagnostics, stderr);
    if (result->bytes == NULL)
        return STATUS_CANNOT_ANSWER;
    views[view](&result->bundle, stdout);
    return STATUS_YES;
}

const struct command command_show = {
    .name = "show",
    .summary = "List what a policy or a bundle gives the kernel",
    .usage = "POLICY|BUNDLE --seccomp|--egress|--mounts",
    .details = "  --seccomp  the system call filter, disassembled\n"
               "  --egress   the tables of the connect filter\n"
               "  --mounts   the mount plan\n",
    .example = "ambit show agent.ambc --mounts",
    .run = run,
};
