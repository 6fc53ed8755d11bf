/* `ambit init` writes a first policy for the project in the working directory. */
#include <stdio.h>

#include "compiler/base/file_io.h"
#include "compiler/cli/command.h"
#include "compiler/tools/init/first_policy.h"

static int write_policy(const struct invocation *call, const char *path, const struct agent *agent,
                        bool login)
{
    struct outline outline = {.arena = call->arena};
    const char *fault = first_policy_compose(&outline, agent, login);
    if (fault != NULL)
        return command_fail(call, "%s", fault);
    fault = file_create(path, outline_text(&outline));
    if (fault != NULL)
        return command_fail(call, "cannot write `%s`: %s", path, fault);

    if (agent != NULL && !agent_set_up(call->arena, agent, path))
        return command_fail(call,
                            "wrote `%s`, but could not write the agent's settings in its sandbox; "
                            "mend the cause, delete the file and run this again",
                            path);

    const char *name = shown(call->arena, path);
    (void)printf("Wrote %s. Read it, then try:\n  ambit show %s\n  ambit run %s -- %s\n", name,
                 name, name, agent != NULL ? agent_command_line(call->arena, agent) : "sh");
    FOR_EACH(note, outline.notes)
        (void)printf("%s\n", *note);
    return STATUS_YES;
}

static int run(const struct invocation *call)
{
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            {"agent", required_argument, NULL, 'a'},
                                            {"login", no_argument, NULL, 'l'},
                                            {0}};
    const char *path = "agent.ambit";
    const struct agent *agent = NULL;
    bool login = false;
    for (int option; (option = command_option(call, "o:", options)) != OPTIONS_END;) {
        if (option == OPTION_REFUSED)
            return STATUS_CANNOT_ANSWER;
        if (option == 'o')
            path = optarg;
        else if (option == 'l')
            login = true;
        else if ((agent = agent_named(optarg)) == NULL)
            return command_misused(call, "--agent takes %s, and not `%s`", agent_names(call->arena),
                                   optarg);
    }
    if (optind < call->argc)
        return command_misused(call, "unexpected `%s`", call->argv[optind]);
    if (login && agent == NULL)
        return command_misused(call, "--login needs --agent");
    return write_policy(call, path, agent, login);
}

const struct command command_init = {
    .name = "init",
    .summary = "Write a starting policy for the project in this directory",
    .usage = "[--agent NAME [--login]] [-o POLICY]",
    .details = "It grants the project's directory, the toolchains that your PATH selects for the\n"
               "languages found there, and downloads from your package registries. An existing\n"
               "file is never replaced.\n\n"
               "  --agent NAME         also grant claude-code, codex, gemini or opencode\n"
               "  --login              use a subscription login, even if an API key is set\n"
               "  -o, --output POLICY  the file to write; by default, agent.ambit\n",
    .example = "ambit init",
    .run = run,
};
