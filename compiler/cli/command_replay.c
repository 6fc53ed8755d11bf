/* `ambit replay` puts recorded runs to a proposed policy, and reports what would change. */
#include "compiler/base/log/log_source.h"
#include "compiler/cli/log_options.h"
#include "compiler/review/replay/replay.h"

static int replay_logs(const struct invocation *call, struct log_filter filter,
                       struct replay_report *report)
{
    const struct compilation *result = command_policy(call, report->path);
    if (result == NULL)
        return STATUS_CANNOT_ANSWER;
    struct replay *replay = replay_begin(call->arena, report->path, result, filter);
    const char *failure =
        log_read(call->arena, operands_from(call, optind + 1), false, &replay->reader);
    replay_end(replay);
    if (failure != NULL)
        return command_fail(call, "%s", failure);
    if (replay->runs == 0)
        return command_fail(call, "the logs have no run that is selected, so they show nothing");
    report->findings = &replay->findings;
    report->policy = &result->bundle.policy;
    report->runs = replay->runs;
    report->records = replay->records;
    replay_report_print(report, stdout);
    return replay->findings.kinds[FINDING_REFUSED].list.count > 0 ? STATUS_NO : STATUS_YES;
}

static int run(const struct invocation *call)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, REPORT_JSON},
        {"markdown", no_argument, NULL, REPORT_MARKDOWN},
        {"all", no_argument, NULL, 'a'},
        {"label", required_argument, NULL, 'L'},
        {"since", required_argument, NULL, 'S'},
        {"until", required_argument, NULL, 'U'},
        {0},
    };
    struct log_filter filter = {0};
    struct replay_report report = {.format = REPORT_TEXT};
    for (int option; (option = command_option(call, "", options)) != OPTIONS_END;) {
        if (option == OPTION_REFUSED || !take_filter_option(call, &filter, option))
            return STATUS_CANNOT_ANSWER;
        report.all |= option == 'a';
        if (option != REPORT_JSON && option != REPORT_MARKDOWN)
            continue;
        if (report.format != REPORT_TEXT && (int)report.format != option)
            return command_misused(call, "choose one format");
        report.format = (enum report_format)option;
    }
    if (optind + 2 > call->argc)
        return command_misused(call, "name a policy, then the audit logs");
    report.path = call->argv[optind];
    return replay_logs(call, filter, &report);
}

const struct command command_replay = {
    .name = "replay",
    .summary = "Put recorded runs to a policy, and report what it would refuse",
    .usage = "POLICY|BUNDLE LOG... [--json|--markdown] [OPTION]...",
    .details =
        "Lists what the runs did that POLICY would refuse or ask about, the grants that no run\n"
        "used, and what the logs could not show. It runs nothing. A LOG may be "
        "compressed.\n\n" FILTER_HELP
        "  --all              every finding, not the 25 most frequent of each kind\n"
        "  --json             print one JSON object\n"
        "  --markdown         print a comment for a pull request\n\n"
        "The status is 1 if something that was allowed would now be refused.\n",
    .example = "ambit replay agent.ambit audit.jsonl* --since '7 days ago' --markdown",
    .run = run,
};
