/*
 * Parses the command line of `ambit-run`. The core does so with the launcher's privilege, and each
 * service does so again, so that no option has to be passed on.
 */
#include "enforcer/lib/base/options.h"

#include <string.h>

#include "enforcer/lib/base/fail.h"

/* Each option has one of the three places for its value. */
struct option {
    const char *name;
    const char **text;
    word_list *list;
    bool *flag;
};

static char *const *store(const struct option *option, const char *value, char *const *next)
{
    if (option->flag != NULL) {
        if (value != NULL)
            fail("%s takes no value", option->name);
        *option->flag = true;
        return next;
    }
    value = value != NULL ? value : *next++;
    if (value == NULL || *value == '\0' || strcmp(value, "--") == 0)
        fail("%s needs a value", option->name);
    if (option->list != NULL)
        *PUSH(*option->list) = value;
    else if (*option->text != NULL)
        fail("%s is given twice", option->name);
    else
        *option->text = value;
    return next;
}

/* Takes `--name VALUE` or `--name=VALUE`, and returns the word after it. */
static char *const *take_option(struct options *options, char *const *word)
{
    const struct option known[] = {
        {"--set", .list = &options->sets},
        {"--user", .text = &options->user},
        {"--cgroup", .text = &options->cgroup},
        {"--proxy", .text = &options->proxy},
        {"--approver", .text = &options->approver},
        {"--ask-timeout", .text = &options->ask_timeout},
        {"--name", .text = &options->name},
        {"--protect", .list = &options->protects},
        {"--changes", .text = &options->changes},
        {"--state", .text = &options->state},
        {"--store", .text = &options->store},
        {"--port", .list = &options->ports},
        {"--kernel", .text = &options->kernel},
        {"--emulate", .flag = &options->emulate},
        {"--trust", .text = &options->trust},
        {"--revoked", .text = &options->revoked},
        {"--audit", .text = &options->audit},
        {"--label", .list = &options->labels},
        {"--trace", .flag = &options->trace},
        {"--quiet", .flag = &options->quiet},
        {"--probe", .flag = &options->probe},
        {"--secret", .list = &options->secrets},
        {"--hold", .text = &options->hold},
        {"--join", .text = &options->join},
        {"--owner", .text = &options->owner},
        {"--help", .flag = &options->help},
        {"-h", .flag = &options->help},
        {"--version", .flag = &options->version},
    };
    const size_t length = strcspn(*word, "=");
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strlen(known[i].name) == length && strncmp(known[i].name, *word, length) == 0)
            return store(&known[i], (*word)[length] == '=' ? *word + length + 1 : NULL, word + 1);
    fail("unknown option %.*s; see `ambit-run --help`", (int)length, *word);
}

struct options options_parse(char *const *argv)
{
    struct options options = {.arguments = argv};
    char *const *word = argv + (argv[0] != NULL);
    while (*word != NULL && strcmp(*word, "--") != 0) {
        if (**word == '-')
            word = take_option(&options, word);
        else if (options.bundle == NULL)
            options.bundle = *word++;
        else
            fail("expected `--` between the bundle and the command %s", *word);
        if (options.help || options.version)
            return options;
    }
    options.command = word + (*word != NULL);
    if (options.hold != NULL && (*options.command != NULL || options.probe))
        fail("--hold takes no command; run one with `ambit-run --join SOCKET -- COMMAND...`");
    if ((options.bundle == NULL && options.join == NULL) ||
        (*options.command == NULL && options.hold == NULL))
        fail("usage: ambit-run [OPTION]... BUNDLE -- COMMAND...; see `ambit-run --help`");
    return options;
}
