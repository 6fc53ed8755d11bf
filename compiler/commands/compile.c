#include "compiler/compile.h"

#include <string.h>

#include "compiler/base/files.h"
#include "compiler/cli/command.h"
#include "compiler/report/report.h"

static bool read_arch(const char *name, enum bundle_arch *arch)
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

static bool is_source(const struct compilation *result, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    FOR_EACH(unit, result->units.list)
        if (same_file(&unit->status, &status))
            return true;
    return false;
}

static int compile_to(const struct invocation *call, const char *policy, const char *output,
                      enum bundle_arch arch)
{
    const struct compilation *result = compile_file(call->arena, policy, arch);
    report_text(&result->diagnostics, stderr);
    if (result->bytes == NULL)
        return STATUS_CANNOT_ANSWER;
    if (is_source(result, output))
        return command_fail(call, "the bundle would overwrite the policy `%s`", output);
    const char *fault = file_replace(call->arena, output, result->bytes, result->size);
    return fault == NULL ? STATUS_YES : command_fail(call, "cannot write `%s`: %s", output, fault);
}

static int run(const struct invocation *call)
{
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'},
        {"arch", required_argument, NULL, 'a'},
        {0},
    };
    const char *output = NULL;
    enum bundle_arch arch = ARCH_NATIVE;
    for (int option; (option = command_option(call, "o:", options)) != OPTIONS_END;) {
        if (option == OPTION_REFUSED)
            return STATUS_CANNOT_ANSWER;
        if (option == 'o')
            output = optarg;
        else if (!read_arch(optarg, &arch))
            return command_misused(call, "unknown architecture `%s`", optarg);
    }
    const char *policy = command_operand(call, "a policy");
    if (policy == NULL)
        return STATUS_CANNOT_ANSWER;
    if (output == NULL)
        return command_misused(call, "name the bundle to write with `-o`");
    return compile_to(call, policy, output, arch);
}

const struct command command_compile = {
    .name = "compile",
    .summary = "Compile a policy into a bundle for ambit-run",
    .usage = "POLICY -o BUNDLE [--arch x86_64|aarch64]",
    .details = "The same sources give the same bundle on any host. If the policy has an error, an\n"
               "existing bundle stays as it is.\n\n"
               "  -o, --output BUNDLE  the file to write\n"
               "  --arch ARCH          the machine that will run it; by default, this kind\n",
    .example = "ambit compile agent.ambit -o agent.ambc",
    .run = run,
};
