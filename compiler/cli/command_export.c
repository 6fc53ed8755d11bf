/*
 * `ambit export` carries a policy over to another runtime. It writes nothing until every loss has
 * been accepted.
 */
#include "compiler/tools/export/export_job.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/base/diagnostics_report.h"
#include "compiler/base/file_io.h"
#include "compiler/base/suggestion.h"
#include "compiler/cli/command.h"
#include "compiler/front/resolve/questions.h"
#include "compiler/tools/export/full_sandbox.h"
#include "compiler/tools/export/text/name_syntax.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/match/places.h"
#include "enforcer/services/plan/pool.h"

static const struct option options[] = {
    {"to", required_argument, NULL, 't'},        {"output", required_argument, NULL, 'o'},
    {"set", required_argument, NULL, 's'},       {"accept-loss", required_argument, NULL, 'l'},
    {"user", required_argument, NULL, 'u'},      {"name", required_argument, NULL, 'n'},
    {"ambit-run", required_argument, NULL, 'e'}, {"full-sandbox", no_argument, NULL, 'f'},
    {"runtime", required_argument, NULL, 'r'},   {"image", required_argument, NULL, 'i'},
    {"network", required_argument, NULL, 'w'},   {"claim", required_argument, NULL, 'c'},
    {"cilium", no_argument, NULL, 'm'},          {"arch", required_argument, NULL, 'a'},
    {"store", required_argument, NULL, 'd'},     {0},
};

/* Options go by their letters above. */
#define FOR_EVERY_TARGET "toslune"
#define REPEATABLE "slc"

#define OWN_NETWORK "name a network that the container can join with a namespace of its own"

static const struct export_target {
    const char *name;
    const char *takes;
    const char *needs;
    void (*make)(struct export_job *job);
} targets[] = {
    {"oci", FOR_EVERY_TARGET "rd", "o", export_oci},
    {"docker", FOR_EVERY_TARGET "iwf", "o", export_docker},
    {"podman", FOR_EVERY_TARGET "iwf", "o", export_podman},
    {"kubernetes", FOR_EVERY_TARGET "icmaf", "", export_kubernetes},
};

struct arguments {
    const struct invocation *call;
    const struct export_target *target;
    struct export_config config;
    text_list accepted;
    char given[COUNT_OF(options)]; /* the letters of the options that were seen */
};

/* These return NULL, or what is wrong with the value. */

static const char *read_target(struct arguments *self, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (strcasecmp(name, targets[i].name) == 0)
            self->target = &targets[i];
    return self->target != NULL ? NULL : "the targets are oci, docker, podman and kubernetes";
}

static const char *read_losses(struct arguments *self, const char *list)
{
    struct arena *arena = self->call->arena;
    char *rest = lower_case(arena, list);
    for (const char *word; (word = strsep(&rest, ",")) != NULL;) {
        struct suggestion suggestion = {.typed = word};
        size_t i = 0;
        for (; loss_kind_at(i) != NULL && strcmp(loss_kind_at(i), word) != 0; i++)
            suggestion_offer(&suggestion, loss_kind_at(i));
        if (loss_kind_at(i) == NULL)
            return arena_format(arena, "`%s` is no kind of loss; %s", word,
                                suggestion_hint(arena, &suggestion, "each loss names its kind"));
        *APPEND(arena, self->accepted) = word;
    }
    return NULL;
}

/* Returns what follows the number, or NULL. */
static const char *read_id(const char *text, unsigned *id)
{
    char *end = NULL;
    const unsigned long long number = strtoull(text, &end, 10);
    *id = (unsigned)number;
    return text[0] >= '1' && text[0] <= '9' && number <= INT32_MAX ? end : NULL;
}

static const char *read_user(const char *text, struct user *user)
{
    const char *rest = read_id(text, &user->uid);
    user->gid = user->uid;
    user->name = "user";
    if (rest != NULL && *rest == ':')
        rest = read_id(rest + 1, &user->gid);
    return rest != NULL && *rest == '\0' ? NULL : "expected UID or UID:GID, in numbers above 0";
}

static const char *read_value(struct arguments *self, int letter, const char *value)
{
    struct export_config *config = &self->config;
    switch (letter) {
    case 't':
        return read_target(self, value);
    case 'l':
        return read_losses(self, value);
    case 'u':
        return read_user(value, &config->user);
    case 's':
        *APPEND(self->call->arena, config->sets) = value;
        return NULL;
    case 'c':
        *APPEND(self->call->arena, config->claims) = value;
        return NULL;
    case 'o':
        config->output = value;
        return NULL;
    case 'd':
        config->store = value;
        return NULL;
    case 'e':
        config->ambit_run = value;
        return NULL;
    case 'n':
        config->name = value;
        return is_dns_label(value) ? NULL : "use up to 63 lower-case letters, digits and hyphens";
    case 'r':
        config->gvisor = strcmp(value, "runsc") == 0;
        return config->gvisor || strcmp(value, "runc") == 0 ? NULL : "expected runc or runsc";
    case 'i':
        config->image = value;
        return is_reference(value) ? NULL : "it is not the name of an image";
    case 'w':
        config->network = value;
        return is_reference(value) && strcmp(value, "none") != 0 && strchr(value, ':') == NULL
                   ? NULL
                   : OWN_NETWORK;
    default:
        return arch_parse(value, &config->arch) ? NULL : "expected x86_64 or aarch64";
    }
}

static const char *name_of(int letter)
{
    const struct option *option = options;
    while (option->val != letter)
        option++;
    return option->name;
}

static int read_options(struct arguments *self, const struct invocation *front)
{
    for (int letter; (letter = command_option(front, "o:", options)) != OPTIONS_END;) {
        if (letter == OPTION_REFUSED)
            return STATUS_CANNOT_ANSWER;
        if (strchr(self->given, letter) == NULL)
            self->given[strlen(self->given)] = (char)letter;
        else if (strchr(REPEATABLE, letter) == NULL)
            return command_misused(front, "`--%s` is given twice", name_of(letter));
        self->config.cilium |= letter == 'm';
        self->config.full_sandbox |= letter == 'f';
        if (letter == 'm' || letter == 'f')
            continue;
        const char *fault = *optarg == '\0' ? "it is empty" : read_value(self, letter, optarg);
        if (fault != NULL)
            return command_misused(front, "--%s `%s`: %s", name_of(letter), optarg, fault);
    }
    return STATUS_YES;
}

static int check_full_sandbox(const struct arguments *self)
{
    const struct export_config *config = &self->config;
    if (!config->full_sandbox && config->network != NULL && strcmp(config->network, "host") == 0)
        return command_misused(self->call,
                               "--network `host`: " OWN_NETWORK ", or add `--full-sandbox`");
    if (config->full_sandbox && config->cilium)
        return command_misused(self->call, "the gate of `--full-sandbox` holds the rules on host "
                                           "names; leave out `--cilium`");
    return STATUS_YES;
}

static int check_options(const struct arguments *self)
{
    const struct export_target *target = self->target;
    if (target == NULL)
        return command_misused(self->call, "name the target with `--to`");
    const char foreign = self->given[strspn(self->given, target->takes)];
    const char missing = target->needs[strspn(target->needs, self->given)];
    if (foreign != '\0')
        return command_misused(self->call, "`--to %s` takes no `--%s`", target->name,
                               name_of(foreign));
    if (missing != '\0')
        return command_misused(self->call, "`--to %s` needs `--%s`", target->name,
                               name_of(missing));
    if (self->config.command.count == 0 || self->config.command.items[0][0] == '\0')
        return command_misused(self->call, "name the container's command after `--`");
    return check_full_sandbox(self);
}

static int read_arguments(struct arguments *self)
{
    const struct invocation *call = self->call;
    struct invocation front = *call;
    front.argc = command_options_end(call);
    for (int i = front.argc + 1; i < call->argc; i++)
        *APPEND(call->arena, self->config.command) = call->argv[i];
    if (read_options(self, &front) != STATUS_YES)
        return STATUS_CANNOT_ANSWER;
    if (self->config.full_sandbox && self->config.ambit_run == NULL)
        self->config.ambit_run = "/usr/bin/ambit-run";
    self->config.policy = command_operand(&front, "a policy or a bundle");
    return self->config.policy == NULL ? STATUS_CANNOT_ANSWER : check_options(self);
}

/* A target with files gets a directory, and its text is the command that starts it. */
static int deliver(const struct invocation *call, const struct export_job *job)
{
    const struct output *output = &job->output;
    const char *path = job->config->output;
    const char *fault = NULL;
    if (output->nodes.count > 0)
        fault = output_write(output, path, job->launch.workload.uid, job->launch.workload.gid);
    else if (path != NULL && compilation_came_from(job->compilation, job->config->policy, path))
        fault = "it is the policy";
    else if (path != NULL)
        fault = file_replace(call->arena, path, output->text, strlen(output->text));
    if (fault != NULL)
        return command_fail(call, "cannot write `%s`: %s", path, fault);
    if (output->nodes.count > 0 || path == NULL)
        (void)fputs(output->text, stdout);
    return STATUS_YES;
}

/*
 * Only a full sandbox can ask a person, so the other targets get the policy without those rules.
 * `connect ... ask` stays under `--network`, which filters nothing. `request ... ask` always stays,
 * since each target already says what becomes of a `request` rule.
 */
static const struct bundle *without_questions(const struct arguments *self,
                                              const struct bundle *whole)
{
    if (self->config.full_sandbox)
        return whole;
    struct bundle *bundle = arena_alloc(self->call->arena, 1, sizeof(*bundle));
    *bundle = *whole;
    drop_asked_commands(self->call->arena, bundle);
    if (self->config.network == NULL)
        drop_asked_connections(self->call->arena, bundle);
    return bundle;
}

static void lose_questions(struct export_job *job)
{
    const struct policy *whole = &job->compilation->bundle.policy;
    for (origin_id origin = 0; origin < whole->origins.count; origin++)
        if (origin_asks(whole, origin) && !origin_asks(job->policy, origin))
            coverage_lose(&job->coverage, origin, LOSS_NARROWER,
                          "the target cannot ask a person, so this rule grants nothing there");
}

static int export(const struct arguments *self, const struct compilation *compilation)
{
    if (compilation->bundle.expiry.count > 0)
        return command_fail(
            self->call,
            "the bundle has a date of expiry, which no export keeps; export its policy");
    struct arena *arena = self->call->arena;
    const struct bundle *bundle = without_questions(self, &compilation->bundle);
    const struct policy *policy = &bundle->policy;
    struct export_job job = {.arena = arena,
                             .config = &self->config,
                             .compilation = compilation,
                             .policy = policy,
                             .launch = {.bundle = *bundle, .options.store = self->config.store},
                             .coverage = coverage_open(arena, policy),
                             .output = {.arena = arena}};
    FOR_EACH(set, self->config.sets)
        *APPEND(arena, job.launch.options.sets) = *set;
    fail_as("ambit export", STATUS_CANNOT_ANSWER);
    pool_open();
    lose_questions(&job);
    if (self->config.full_sandbox)
        full_sandbox_check(&job);
    self->target->make(&job);

    coverage_close(&job.coverage);
    coverage_print(&job.coverage, stderr);
    const char *unaccepted = coverage_unaccepted(&job.coverage, self->accepted);
    if (*unaccepted == '\0')
        return deliver(self->call, &job);
    (void)command_fail(self->call,
                       "the target cannot enforce this policy, so nothing was written; to export "
                       "it all the same, add --accept-loss %s",
                       unaccepted);
    return STATUS_NO;
}

/* Beside an `image` rule, `--image` can only name another registry for the same content. */
static int choose_image(struct arguments *self, const struct policy *policy)
{
    const struct image_rule *rule = policy_image(policy);
    struct export_config *config = &self->config;
    struct arena *arena = self->call->arena;
    if (strchr(self->target->takes, 'i') == NULL)
        return STATUS_YES;
    if (rule == NULL && config->image == NULL)
        return command_misused(self->call,
                               "`--to %s` needs `--image`, or a policy with an `image` rule",
                               self->target->name);
    if (rule == NULL)
        return STATUS_YES;
    const char *pin = arena_format(arena, "@sha256:%s", policy_text(policy, rule->digest));
    if (config->image == NULL)
        config->image = arena_format(arena, "%s%s", policy_text(policy, rule->name), pin);
    if (!has_suffix(config->image, pin) || !is_reference(config->image))
        return command_fail(
            self->call, "the policy pins its image, so `--image` must be a name that ends in `%s`",
            pin);
    return STATUS_YES;
}

static int run(const struct invocation *call)
{
    struct arguments self = {.call = call, .config = {.name = "ambit", .arch = ARCH_NATIVE}};
    if (read_arguments(&self) != STATUS_YES || self.target == NULL)
        return STATUS_CANNOT_ANSWER;
    const struct compilation *compilation =
        compile_or_read_for(call->arena, self.config.policy, self.config.arch);
    report_errors(&compilation->diagnostics, stderr);
    if (compilation->bytes == NULL)
        return STATUS_CANNOT_ANSWER;
    if (strchr(self.given, 'a') != NULL && compilation->bundle.arch != self.config.arch)
        return command_fail(call, "the bundle is for another architecture than `--arch` names");
    if (choose_image(&self, &compilation->bundle.policy) != STATUS_YES)
        return STATUS_CANNOT_ANSWER;
    return export(&self, compilation);
}

const struct command command_export = {
    .name = "export",
    .summary = "Carry a policy over to podman, Docker, Kubernetes, runc or gVisor",
    .usage = "POLICY|BUNDLE --to oci|docker|podman|kubernetes [OPTION...] -- COMMAND...",
    .details =
        "Lists each rule that the target cannot enforce. Unless all those losses are accepted,\n"
        "nothing is written and the status is 1. Every target but kubernetes prints the command\n"
        "that starts the container.\n\n"
        "  --to TARGET             oci, docker, podman or kubernetes\n"
        "  -o, --output PATH       a new directory; for kubernetes a file, instead of standard\n"
        "                          output\n"
        "  --set NAME=PATH         give a parameter its value\n"
        "  --accept-loss KIND,...  accept the losses of these kinds, or `all`\n"
        "  --user UID[:GID]        the workload's user, by number\n"
        "  --name NAME             the container's or the Job's name; by default, ambit\n"
        "  --full-sandbox          not oci: run the whole sandbox, with its gate, inside the\n"
        "                          container, whose image must have Ambit installed\n"
        "  --ambit-run PATH        where the image has ambit-run (for oci, this host); without\n"
        "                          --full-sandbox it adds only file, command and time rules\n"
        "  --runtime runc|runsc    oci: what will run the bundle; by default, runc\n"
        "  --store DIR             oci: the store that holds the policy's image\n"
        "  --image REF             not oci: the image, if the policy pins none\n"
        "  --network NAME          docker, podman: join this network, which only\n"
        "                          --full-sandbox filters\n"
        "  --claim PATH=CLAIM      kubernetes: the PersistentVolumeClaim for a granted tree\n"
        "  --cilium                kubernetes: add a CiliumNetworkPolicy for host names\n"
        "  --arch ARCH             kubernetes: the nodes' architecture, for ambit-run\n",
    .example = "ambit export agent.ambit --to oci -o /tmp/box --accept-loss all -- pytest -q",
    .run = run,
};
