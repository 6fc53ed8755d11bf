/* `ambit run` compiles a policy in memory and executes `ambit-run` with the bundle. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "compiler/base/diagnostics_report.h"
#include "compiler/base/text.h"
#include "compiler/cli/command.h"
#include "compiler/tools/launch/invoke.h"

static bool has_option(const struct invocation *call, const char *option)
{
    const char *with_value = arena_format(call->arena, "%s=", option);
    for (int i = command_options_end(call) - 1; i >= 2; i--)
        if (strcmp(call->argv[i], option) == 0 || has_prefix(call->argv[i], with_value))
            return true;
    return false;
}

/*
 * `run POLICY OPTION... -- COMMAND...` becomes `ambit-run BUNDLE OPTION... -- COMMAND...`. The
 * enforcer sees only the bundle, so it is told which files the workload must not rewrite.
 */
static int launch(const struct invocation *call, const struct compilation *result, int bundle)
{
    const struct units *units = &result->units;
    const bool can_protect = policy_setting(&result->bundle.policy, SETTING_IN_PLACE) == NULL;
    char *enforcer = enforcer_path(call->arena);
    if (enforcer == NULL)
        return command_fail(call, "cannot find ambit-run beside this program");

    char **words =
        arena_alloc(call->arena, (size_t)call->argc + units->list.count + 1, sizeof(*words));
    char **next = words;
    *next++ = enforcer;
    FOR_EACH(unit, units->list)
        if (can_protect && S_ISREG(unit->status.st_mode))
            *next++ = arena_format(call->arena, "--protect=%s", unit->tree->source->path);
    *next++ = arena_format(call->arena, "/proc/self/fd/%d", bundle);
    memcpy(next, call->argv + 2, (size_t)(call->argc - 2) * sizeof(*words));
    execv(enforcer, words);
    return command_fail(call, "cannot start `%s`: %s", enforcer, strerror(errno));
}

static int run(const struct invocation *call)
{
    if (call->argc < 2 || call->argv[1][0] == '-')
        return command_misused(call, "name a policy first, before any option");
    if (command_options_end(call) + 1 >= call->argc && !has_option(call, "--hold"))
        return command_misused(call, "put `--` and a command after the policy and the options");
    if (has_option(call, "--trust"))
        return command_fail(
            call, "this compiles the policy afresh, so `--trust` would find no "
                  "signature; sign the bundle from `ambit compile`, and give it to `ambit-run`");

    const struct compilation *result = compile_file(call->arena, call->argv[1], ARCH_NATIVE);
    report_errors(&result->diagnostics, stderr);
    if (result->bytes == NULL)
        return STATUS_CANNOT_LAUNCH;
    int bundle = -1;
    const char *fault = bundle_to_descriptor(result, &bundle);
    if (fault != NULL)
        return command_fail(call, "cannot hold the bundle in memory: %s", fault);
    return launch(call, result, bundle);
}

const struct command command_run = {
    .name = "run",
    .summary = "Compile a policy, and run a command under it",
    .usage = "POLICY [ambit-run options] -- COMMAND...",
    .details = "The bundle stays in memory. Options go to ambit-run: see `ambit-run --help`.\n"
               "The status is the command's, or 125 if it could not be started. Warnings are left\n"
               "to `ambit check`.\n",
    .example = "ambit run agent.ambit --set workspace=/srv/job -- pytest -q",
    .failure = STATUS_CANNOT_LAUNCH,
    .run = run,
};
