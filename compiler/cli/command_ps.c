/* `ambit ps` lists the running sandboxes. */
#include "compiler/cli/command.h"
#include "compiler/tools/log/log_print.h"
#include "compiler/tools/runs/running.h"
#include "compiler/tools/runs/status_print.h"

static int run(const struct invocation *call)
{
    static const struct option formats[] = {{"json", no_argument, NULL, 'j'}, {0}};
    const int format = command_format(call, formats);
    if (format == OPTION_REFUSED)
        return STATUS_CANNOT_ANSWER;
    if (optind < call->argc)
        return command_misused(call, "unexpected `%s`", call->argv[optind]);
    run_address_list addresses = {0};
    const char *fault = running_list(call->arena, &addresses);
    if (fault != NULL)
        return command_fail(call, "%s", fault);

    json_t *runs = json_array();
    FOR_EACH(address, addresses) {
        struct running running;
        json_t *status = NULL;
        if (!running_open(address, &running))
            continue;
        if (running_status(&running, &status) != RESPONSE_GONE)
            json_array_append(runs, status);
        json_decref(status);
        running_close(&running);
    }
    json_t *document = json_pack("{s:o}", "runs", runs);
    if (format == 'j')
        print_json(json_incref(document), stdout);
    else if (json_array_size(runs) == 0)
        (void)puts("No sandbox is running.");
    for (size_t i = 0; format != 'j' && i < json_array_size(runs); i++)
        print_status(call->arena, value_of(call->arena, json_array_get(runs, i)), stdout);
    json_decref(document);
    return STATUS_YES;
}

const struct command command_ps = {
    .name = "ps",
    .summary = "List the running sandboxes",
    .usage = "[--json]",
    .details =
        "Shows each run's name, policy, age, use against its limits, ports, waiting questions\n"
        "and latest refusals. You see the runs that you launched, also through sudo, in this\n"
        "network namespace. Root sees those of all users.\n\n"
        "  --json  print the list as JSON\n",
    .example = "ambit ps",
    .run = run,
};
