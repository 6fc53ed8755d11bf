/* This file reads `--label`, `--since` and `--until`. */
#include "compiler/cli/log_options.h"

#include "compiler/front/values/moment.h"

static bool take_label(const struct invocation *call, struct log_filter *filter)
{
    const size_t length = strcspn(optarg, "=");
    if (length == 0 || optarg[length] != '=') {
        command_fail(call, "--label takes KEY=VALUE, not `%s`", optarg);
        return false;
    }
    *APPEND(call->arena, filter->labels) =
        (struct wanted_label){arena_copy(call->arena, optarg, length),
                              log_text_encoded(call->arena, optarg + length + 1)};
    return true;
}

static bool take_time(const struct invocation *call, const char *option, const char **spelt)
{
    struct timespec now;
    struct timespec moment;
    struct tm parts;
    char seconds[64];
    (void)clock_gettime(CLOCK_REALTIME, &now);
    if (!moment_parse(call->arena, optarg, now.tv_sec, &moment)) {
        command_fail(call,
                     "%s takes a time such as 10min, `2 days ago`, yesterday, `monday 9:00` or "
                     "2030-01-31T09:00, not `%s`",
                     option, optarg);
        return false;
    }
    if (strcasecmp(optarg, "now") == 0)
        moment = now;
    (void)strftime(seconds, sizeof(seconds), "%FT%T", gmtime_r(&moment.tv_sec, &parts));
    *spelt = arena_format(call->arena, "%s.%03ldZ", seconds, moment.tv_nsec / 1000000);
    return true;
}

bool take_filter_option(const struct invocation *call, struct log_filter *filter, int option)
{
    if (option == 'L')
        return take_label(call, filter);
    if (option == 'S')
        return take_time(call, "--since", &filter->since);
    return option != 'U' || take_time(call, "--until", &filter->until);
}

text_list operands_from(const struct invocation *call, int first)
{
    return (text_list){(const char **)call->argv + first, (size_t)(call->argc - first)};
}
