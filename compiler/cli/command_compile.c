/*
 * `ambit compile` writes a policy's bundle. With `--within`, it first proves that the policy is no
 * wider than a boundary. With `--emit`, it writes the kernel programs and the mount plan as files.
 */
#include "compiler/back/compile.h"

#include <errno.h>
#include <string.h>
#include <time.h>

#include "compiler/back/emit.h"
#include "compiler/back/expiry.h"
#include "compiler/base/diagnostics_report.h"
#include "compiler/base/file_io.h"
#include "compiler/cli/command.h"
#include "compiler/review/diff/diff_report.h"
#include "compiler/review/explain/expectations.h"

struct compile_config {
    const char *policy;
    const char *output;   /* or NULL */
    const char *emit;     /* or NULL */
    const char *boundary; /* or NULL */
    bool expires;
    uint64_t expiry;
    enum bundle_arch arch;
};

static const struct compilation *with_conditions(struct arena *arena,
                                                 const struct compilation *compilation,
                                                 condition_list conditions)
{
    struct compilation *copy = arena_alloc(arena, 1, sizeof(*copy));
    struct bundle *bundle = &copy->bundle;
    *copy = *compilation;
    texts_reopen(arena, &bundle->policy);
    FOR_EACH(condition, conditions) {
        struct launch_condition record = {.kind = condition->may_be_equal ? CONDITION_NOT_BENEATH
                                                                          : CONDITION_NOT_WITHIN};
        record.inner = texts_add(arena, &bundle->policy, condition->inner);
        record.outer = texts_add(arena, &bundle->policy, condition->outer);
        record.rule = texts_add(arena, &bundle->policy, condition->rule);
        *APPEND(arena, bundle->conditions) = record;
    }
    return copy;
}

/* Returns a status. Only with STATUS_YES has `*result` become a bundle that names the boundary. */
static int hold_within(const struct invocation *call, const struct compile_config *config,
                       const struct compilation **result)
{
    const struct compilation *boundary =
        compile_or_read_for(call->arena, config->boundary, config->arch);
    report_errors(&boundary->diagnostics, stderr);
    if (boundary->bytes == NULL)
        return STATUS_CANNOT_ANSWER;
    if (config->output != NULL && compilation_came_from(boundary, config->boundary, config->output))
        return command_fail(call, "the bundle would overwrite the boundary `%s`", config->output);

    const struct comparison comparison =
        diff_within(call->arena, &boundary->bundle, &(*result)->bundle);
    const enum diff_answer answer = diff_answer(&comparison);
    if (comparison.findings.count > 0)
        diff_print_text(&(struct diff_report){call->arena, &comparison, "boundary", "policy"},
                        stderr);
    if (answer != DIFF_NO_WIDER) {
        (void)command_fail(call, "`%s` is not %swithin `%s`; no bundle was written", config->policy,
                           answer == DIFF_WIDER ? "" : "proved to be ", config->boundary);
        return answer == DIFF_WIDER ? STATUS_NO : STATUS_CANNOT_ANSWER;
    }
    const int status = expectations_impose(call->arena, boundary, config->policy, *result, stderr);
    if (status != STATUS_YES) {
        (void)command_fail(call, "`%s` does not meet what `%s` expects; no bundle was written",
                           config->policy, config->boundary);
        return status;
    }
    if (comparison.conditions.count > 0)
        (void)fprintf(stderr, "note: the bundle will refuse to start where the home directory or a "
                              "parameter would defeat the boundary; `ambit show` lists where\n");
    *result = with_conditions(call->arena, *result, comparison.conditions);
    *result = compilation_with_boundary(call->arena, *result, boundary->bundle.checksum);
    return (*result)->bytes != NULL ? STATUS_YES : command_fail(call, "the bundle is too large");
}

static int write_file(const struct invocation *call, const char *path, const void *bytes,
                      size_t size)
{
    const char *fault = file_replace(call->arena, path, bytes, size);
    return fault == NULL ? STATUS_YES : command_fail(call, "cannot write `%s`: %s", path, fault);
}

static int emit_to(const struct invocation *call, const char *directory,
                   const struct bundle *bundle)
{
    if (mkdir(directory, 0777) != 0 && errno != EEXIST)
        return command_fail(call, "cannot make `%s`: %s", directory, strerror(errno));
    const emitted_files files = emit_files(call->arena, bundle);
    FOR_EACH(file, files) {
        const char *path = arena_format(call->arena, "%s/%s", directory, file->name);
        const int status = write_file(call, path, file->bytes, file->size);
        if (status != STATUS_YES)
            return status;
    }
    return STATUS_YES;
}

/* A date in the past is no error, so that an old bundle can be made again and compared. */
static int add_expiry(const struct invocation *call, uint64_t second,
                      const struct compilation **result)
{
    if (second <= (uint64_t)time(NULL))
        (void)command_fail(
            call, "warning: the date of --expires has passed, so no host will run this bundle");
    *result = compilation_with_expiry(call->arena, *result, second);
    return (*result)->bytes != NULL ? STATUS_YES : command_fail(call, "the bundle is too large");
}

static int compile_to(const struct invocation *call, const struct compile_config *config)
{
    const char *output = config->output;
    const struct compilation *result = compile_file(call->arena, config->policy, config->arch);
    report_text(&result->diagnostics, stderr);
    if (result->bytes == NULL)
        return STATUS_CANNOT_ANSWER;
    if (output != NULL && compilation_came_from(result, config->policy, output))
        return command_fail(call, "the bundle would overwrite the policy `%s`", output);
    int status = config->boundary != NULL ? hold_within(call, config, &result) : STATUS_YES;
    if (status == STATUS_YES && config->expires)
        status = add_expiry(call, config->expiry, &result);
    if (status == STATUS_YES && config->emit != NULL)
        status = emit_to(call, config->emit, &result->bundle);
    if (status == STATUS_YES && output != NULL)
        status = write_file(call, output, result->bytes, result->size);
    return status;
}

static int run(const struct invocation *call)
{
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'},  {"arch", required_argument, NULL, 'a'},
        {"expires", required_argument, NULL, 'x'}, {"within", required_argument, NULL, 'w'},
        {"emit", required_argument, NULL, 'm'},    {0},
    };
    struct compile_config config = {.arch = ARCH_NATIVE};
    for (int option; (option = command_option(call, "o:", options)) != OPTIONS_END;) {
        if (option == OPTION_REFUSED)
            return STATUS_CANNOT_ANSWER;
        if (option == 'w' && config.boundary != NULL)
            return command_misused(call, "a bundle has one boundary; `ambit diff` checks others");
        if (option == 'x' && config.expires)
            return command_misused(call, "--expires is given twice");
        if (option == 'x' && !expiry_parse(optarg, &config.expiry))
            return command_misused(call,
                                   "--expires takes a date such as 2031-01-31, or 2031-01-31T09:00 "
                                   "in UTC, or with an offset such as +01:00; not `%s`",
                                   optarg);
        if (option == 'x')
            config.expires = true;
        else if (option == 'w')
            config.boundary = optarg;
        else if (option == 'm')
            config.emit = optarg;
        else if (option == 'o')
            config.output = optarg;
        else if (!arch_parse(optarg, &config.arch))
            return command_misused(call, "unknown architecture `%s`", optarg);
    }
    config.policy = command_operand(call, "a policy");
    if (config.policy == NULL)
        return STATUS_CANNOT_ANSWER;
    if (config.output == NULL && config.emit == NULL)
        return command_misused(call, "name the bundle to write with `-o`");
    if (config.expires && config.emit != NULL)
        return command_misused(call,
                               "the files of --emit cannot expire; make them without --expires");
    return compile_to(call, &config);
}

const struct command command_compile = {
    .name = "compile",
    .summary = "Compile a policy into a bundle for ambit-run",
    .usage = "POLICY -o BUNDLE [--arch x86_64|aarch64] [--within BOUNDARY] [--expires DATE] "
             "[--emit DIR]",
    .details =
        "The same sources give the same bundle on any host. If the policy has an error, an\n"
        "existing bundle stays as it is.\n\n"
        "  -o, --output BUNDLE  the file to write\n"
        "  --arch ARCH          the machine that will run it; by default, this kind\n"
        "  --expires DATE       have every launch refuse it from then on: 2031-01-31, or\n"
        "                       2031-01-31T09:00; in UTC, unless an offset follows\n"
        "  --within BOUNDARY    prove, as `ambit diff` does, that the policy is no wider than\n"
        "                       this one and meets its `expect` rules, and record its hash; the\n"
        "                       status is 1 if not\n"
        "  --emit DIR           write the seccomp program, the eBPF object with its table, and\n"
        "                       the mount plan there, for other loaders; -o is then optional\n",
    .example = "ambit compile agent.ambit -o agent.ambc",
    .run = run,
};
