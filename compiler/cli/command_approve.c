/* `ambit approve` answers the questions of a running sandbox. */
#include <stdlib.h>
#include <string.h>

#include "compiler/cli/command.h"
#include "compiler/tools/runs/approve.h"

static int run(const struct invocation *call)
{
    static const struct option options[] = {{"once", no_argument, NULL, RUN_ANSWER_ONCE},
                                            {"run", no_argument, NULL, RUN_ANSWER_FOR_RUN},
                                            {"no", no_argument, NULL, RUN_ANSWER_NO},
                                            {"id", required_argument, NULL, 'i'},
                                            {0}};
    int answer = RUN_STATUS;
    uint64_t id = 0;
    for (int option; (option = command_option(call, "", options)) != OPTIONS_END;) {
        if (option == OPTION_REFUSED)
            return STATUS_CANNOT_ANSWER;
        if (option != 'i' && answer != RUN_STATUS)
            return command_misused(call, "give one of `--once`, `--run` and `--no`");
        if (option != 'i')
            answer = option;
        else if ((id = strtoull(optarg, NULL, 10)) == 0 ||
                 optarg[strspn(optarg, "0123456789")] != '\0')
            return command_misused(call,
                                   "`--id` takes a question's number, as `ambit ps` shows it");
    }
    if (id != 0 && answer == RUN_STATUS)
        return command_misused(call, "`--id` needs `--once`, `--run` or `--no`");
    struct running running;
    if (!command_find_run(call, &running))
        return STATUS_CANNOT_ANSWER;

    bool answered = true;
    if (answer == RUN_STATUS)
        approve_each(&running);
    else
        answered = approve_one(&running, id, answer);
    running_close(&running);
    return answered ? STATUS_YES : STATUS_NO;
}

const struct command command_approve = {
    .name = "approve",
    .summary = "Answer the questions of a running sandbox",
    .usage = "NAME [--once|--run|--no [--id N]]",
    .details =
        "Shows each question as it comes, and reads `once`, `run` or `no`, until the input or\n"
        "the run ends. After an answer it prints the rule that would make it permanent.\n"
        "With an option it answers one question, and the status is 1 if none waits.\n\n"
        "  --once  allow what waits now\n"
        "  --run   allow it for the rest of the run\n"
        "  --no    refuse it\n"
        "  --id N  answer this question, as `ambit ps` numbers it, and not the oldest\n",
    .example = "ambit approve agent",
    .run = run,
};
