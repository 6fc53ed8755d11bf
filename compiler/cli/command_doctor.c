/*
 * `ambit doctor` reports which layers of enforcement this host offers, and whether a policy could
 * start on it.
 */
#include <signal.h>

#include "compiler/cli/command.h"
#include "compiler/tools/doctor/advice.h"
#include "enforcer/lib/base/fail.h"

struct doctor_config {
    text_list host_options;   /* for every launch */
    text_list policy_options; /* for the launch of the user's policy */
    const char *policy;
    const char *kernel;
    bool emulates;
};

static bool read_arguments(const struct invocation *call, struct doctor_config *config)
{
    static const struct option options[] = {
        {"set", required_argument, NULL, 's'},    {"secret", required_argument, NULL, 'k'},
        {"store", required_argument, NULL, 'i'},  {"user", required_argument, NULL, 'u'},
        {"cgroup", required_argument, NULL, 'c'}, {"kernel", required_argument, NULL, 'g'},
        {"emulate", no_argument, NULL, 'e'},      {0}};
    for (int letter; (letter = command_option(call, "", options)) != OPTIONS_END;) {
        if (letter == OPTION_REFUSED)
            return false;
        config->kernel = letter == 'g' ? optarg : config->kernel;
        config->emulates |= letter == 'e';
        if (letter == 'g' || letter == 'e')
            continue;
        const struct option *option = options;
        while (option->val != letter)
            option++;
        const char *word = arena_format(call->arena, "--%s=%s", option->name, optarg);
        *APPEND(call->arena, config->policy_options) = word;
        if (letter == 'u' || letter == 'c')
            *APPEND(call->arena, config->host_options) = word;
    }
    if (optind == call->argc && config->policy_options.count == config->host_options.count)
        return true;
    config->policy =
        command_operand(call, "the policy that `--set`, `--secret` or `--store` is for");
    return config->policy != NULL;
}

static int run(const struct invocation *call)
{
    struct doctor_config config = {0};
    if (!read_arguments(call, &config))
        return STATUS_CANNOT_ANSWER;
    const struct compilation *policy = NULL;
    if (config.policy != NULL) {
        policy = command_policy(call, config.policy);
        if (policy == NULL)
            return STATUS_CANNOT_ANSWER;
    }
    if (enforcer_path(call->arena) == NULL)
        return command_fail(call, "there is no ambit-run beside this program; install both");

    fail_as("ambit doctor", STATUS_CANNOT_ANSWER);
    (void)signal(SIGCHLD, SIG_DFL); /* if it is ignored, no child leaves a status */
    struct diagnosis findings[LAYERS] = {0};
    layers_examine(call->arena, config.host_options, config.kernel, findings);
    if (config.kernel != NULL)
        *APPEND(call->arena, config.policy_options) =
            arena_format(call->arena, "--kernel=%s", config.kernel);
    if (config.emulates) {
        *APPEND(call->arena, config.policy_options) = "--emulate";
        findings[LAYER_KVM] = (struct diagnosis){UNUSED, layers[LAYER_KVM].purpose};
    }
    bool starts = advise_on_host(call->arena, findings);
    if (policy != NULL)
        starts = advise_on_policy(call->arena, findings, policy, config.policy_options);
    return starts ? STATUS_YES : STATUS_NO;
}

const struct command command_doctor = {
    .name = "doctor",
    .summary = "Say which layers this host offers, and how to get the others",
    .usage = "[POLICY|BUNDLE] [--set NAME=PATH] [--secret NAME=FILE] [--user USER] [--cgroup DIR]\n"
             "       [--store DIR] [--kernel DIR] [--emulate]",
    .details =
        "It has ambit-run set up a small sandbox for each layer, and then the policy's own.\n"
        "No command runs in them. Start it as you would the job: same user, same\n"
        "directory, same options, and through sudo if the job is.\n\n"
        "The status is 0 if the policy starts here, or without one if sandboxes do; else 1.\n",
    .example = "ambit doctor agent.ambit --set workspace=/srv/job",
    .run = run,
};
