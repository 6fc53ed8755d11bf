/* `ambit learn` runs a job without a sandbox, and proposes a policy from what the job did. */
#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compiler/base/diagnostics_report.h"
#include "compiler/base/file_io.h"
#include "compiler/base/text.h"
#include "compiler/cli/command.h"
#include "compiler/front/values/path_syntax.h"
#include "compiler/review/format.h"
#include "compiler/tools/learn/propose/format_word.h"
#include "compiler/tools/learn/propose/proposal_print.h"
#include "compiler/tools/learn/propose/propose.h"
#include "compiler/tools/learn/watch/watch_job.h"
#include "enforcer/lib/base/fail.h"

struct learn_config {
    const char *output;
    const char *from;
    text_list sets;
    char *const *command;
};

static bool misused(const struct invocation *call, const char *message)
{
    command_misused(call, "%s", message);
    return false;
}

static bool read_arguments(const struct invocation *call, struct learn_config *config)
{
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            {"from", required_argument, NULL, 'f'},
                                            {"set", required_argument, NULL, 's'},
                                            {0}};
    struct invocation before = *call;
    before.argc = command_options_end(call);
    if (before.argc + 1 >= call->argc)
        return misused(call, "put `--` and a command after the options");
    config->command = call->argv + before.argc + 1;

    for (int option; (option = command_option(&before, "o:", options)) != OPTIONS_END;) {
        if (option == OPTION_REFUSED)
            return false;
        if (option == 's')
            *APPEND(call->arena, config->sets) = optarg;
        else
            *(option == 'o' ? &config->output : &config->from) = optarg;
    }
    if (optind < before.argc)
        return misused(call, arena_format(call->arena, "unexpected `%s`", call->argv[optind]));
    if (config->output == NULL || *config->output == '\0')
        return misused(call, "name the new policy with `-o`");
    return true;
}

/* Free of symlinks. */
static const char *directory_of(struct arena *arena, const char *path)
{
    FREEING char *const real = realpath(dirname(arena_format(arena, "%s", path)), NULL);
    if (real == NULL)
        fail("cannot find the directory of `%s`: %m", path);
    return arena_format(arena, "%s", real);
}

/* The word by which the new policy uses the old one. */
static const char *format_use(struct arena *arena, const struct learn_config *config)
{
    const char *target = directory_of(arena, config->from);
    const char *start = directory_of(arena, config->output);
    const char *way = "";
    for (; !path_within(target, start); start = dirname(arena_format(arena, "%s", start)))
        way = arena_format(arena, "../%s", way);
    const char *down = target + strlen(start) + (target[strlen(start)] == '/');
    const char *word =
        format_rule_word(arena, arena_format(arena, "%s%s%s%s", way, down, *down == '\0' ? "" : "/",
                                             path_last_component(config->from)));
    if (word == NULL)
        fail("no `use` rule can spell `%s`; rename it", config->from);
    return word[0] == '"' ? word : arena_format(arena, "\"%s\"", word);
}

/* Before the job, which may be long. */
static void check_output(struct arena *arena, const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0)
        fail("`%s` exists; name a new file, and pass this one to --from to build on it", path);
    if (errno != ENOENT || access(directory_of(arena, path), W_OK) < 0)
        fail("cannot write `%s`: %m", path);
}

/* Alone, so that a fault is not reported in a file that does not exist yet. */
static bool compiles(struct arena *arena, const char *path)
{
    const struct compilation *result = compile_file(arena, path, ARCH_NATIVE);
    const struct policy *policy = &result->bundle.policy;
    report_errors(&result->diagnostics, stderr);
    if (policy->images.count + policy->places.count > 0)
        fail("the job would be watched on the host's files and under their own names; learn from "
             "the policy without its `image` and `at`, and add them afterwards");
    return result->bytes != NULL;
}

static int deliver(const struct invocation *call, const struct proposal *proposal, const char *job)
{
    const char *text = print_policy(proposal, job);
    const struct compilation *result =
        compile_text(call->arena, proposal->path, text, strlen(text), ARCH_NATIVE);
    report_errors(&result->diagnostics, stderr);
    const char *fault = "it does not compile";
    if (result->bytes != NULL) {
        text = format_tree(call->arena, result->units.list.items[0].tree);
        fault = file_create(proposal->path, text);
    }
    if (fault != NULL) {
        (void)fputs(text, stdout);
        return command_fail(call, "cannot write `%s`: %s; the policy went to standard output",
                            proposal->path, fault);
    }

    notice("wrote %s; %s: %zu, things seen but not covered: %zu; review it before use",
           proposal->path, proposal->extends ? "additions" : "rules",
           proposal->rules.count - proposal->extends, proposal->notes.count);
    if (proposal->record->status == 0)
        return STATUS_YES;
    notice("the job ended with status %d, so rules may be missing", proposal->record->status);
    return STATUS_NO;
}

static int run(const struct invocation *call)
{
    struct arena *arena = call->arena;
    struct learn_config config = {0};
    if (!read_arguments(call, &config))
        return STATUS_CANNOT_ANSWER;
    fail_as("ambit learn", STATUS_CANNOT_ANSWER);
    (void)signal(SIGCHLD, SIG_DFL); /* if it is ignored, no child leaves a status */
    check_output(arena, config.output);
    if (config.from != NULL && !compiles(arena, config.from))
        return STATUS_CANNOT_ANSWER;
    struct proposal proposal = {.arena = arena, .path = config.output};
    const word_list sets = {(const char **)config.sets.items, config.sets.count};
    if (!proposal_open(&proposal, config.from == NULL ? NULL : format_use(arena, &config), sets))
        return STATUS_CANNOT_ANSWER;

    notice("this run is NOT confined: the job has all of your rights");
    const struct record record = watch_job(arena, config.command);
    if (!record.started)
        return STATUS_CANNOT_ANSWER;
    proposal.record = &record;
    propose_all(&proposal);
    /* Only the program is named, since arguments may hold secrets. */
    return deliver(call, &proposal, path_last_component(config.command[0]));
}

const struct command command_learn = {
    .name = "learn",
    .summary = "Watch a trusted, unconfined run, and write a policy for it",
    .usage = "-o POLICY [--from POLICY [--set NAME=PATH]] -- COMMAND...",
    .details = "The run is NOT confined: learn only from a job and a workspace that you trust.\n"
               "The working directory becomes $workspace.\n\n"
               "  -o, --output POLICY  the file to write, which must not exist\n"
               "  --from POLICY        use this policy, and propose only what it lacks\n"
               "  --set NAME=PATH      give one of its parameters a value\n\n"
               "The status is 1 if the job failed; the policy is still written.\n",
    .example = "ambit learn -o tests.ambit -- pytest -q",
    .run = run,
};
