/* This is the entry point of `ambit`. It finds the sub-command and runs it, or prints the help. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "compiler/base/suggestion.h"
#include "compiler/base/text.h"
#include "compiler/cli/command.h"

/* The commands by job, each in the order in which one comes to need them. */
static const struct {
    const char *title;
    const char *names[6];
} jobs[] = {
    {"Write a policy", {"init", "learn", "check", "fmt"}},
    {"Run a command in a sandbox", {"run", "ps", "approve", "stop"}},
    {"Find out why something failed", {"doctor", "explain", "log"}},
    {"Take over what a run left", {"changes", "apply", "kept"}},
    {"Review a policy", {"show", "test", "diff", "replay"}},
    {"Roll a policy out", {"compile", "verify", "export"}},
    {"Manage images", {"pull", "images"}},
};

static void print_entry(FILE *out, const char *name)
{
    for (const struct command *const *command = commands; *command != NULL; command++)
        if (strcmp((*command)->name, name) == 0)
            (void)fprintf(out, "  %-8s %s\n", name, (*command)->summary);
}

static void print_overview(FILE *out)
{
    (void)fputs("Ambit compiles a policy into a bundle that bounds what a command can do.\n\n"
                "usage: ambit COMMAND [ARGUMENT...]\n"
                "       ambit COMMAND --help\n"
                "       ambit --version\n",
                out);
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        (void)fprintf(out, "\n%s:\n", jobs[i].title);
        for (const char *const *name = jobs[i].names; *name != NULL; name++)
            print_entry(out, *name);
    }
    (void)fputs(
        "\nTo start, run `ambit init` in a project's directory. Each command's --help has an\n"
        "example. The status is 0 for yes, 1 for no, and 2 when there is no answer.\n",
        out);
}

static void print_help(const struct command *command)
{
    (void)printf("usage: ambit %s %s\n\n%s.\n\n%s\nExample:\n  %s\n", command->name, command->usage,
                 command->summary, command->details, command->example);
}

static bool is_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

/* What follows `--`, or the `run` of a request, belongs to another command. */
static bool asks_for_help(char **words)
{
    for (; *words != NULL && strcmp(*words, "--") != 0 && strcasecmp(*words, "run") != 0; words++)
        if (is_help(*words))
            return true;
    return false;
}

static const struct command *find_command(struct arena *arena, const char *name)
{
    struct suggestion suggestion = {.typed = name};
    for (const struct command *const *command = commands; *command != NULL; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
        suggestion_offer(&suggestion, (*command)->name);
    }
    (void)fprintf(stderr, "ambit: unknown command `%s`; %s\n", shown(arena, name),
                  suggestion_hint(arena, &suggestion, "`ambit --help` lists the commands"));
    return NULL;
}

static int dispatch(struct arena *arena, int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return STATUS_CANNOT_ANSWER;
    }
    if (strcmp(argv[1], "--version") == 0) {
        (void)puts("ambit " AMBIT_VERSION);
        return STATUS_YES;
    }
    const bool help = is_help(argv[1]) || strcmp(argv[1], "help") == 0;
    if (help && argc == 2) {
        print_overview(stdout);
        return STATUS_YES;
    }

    const struct command *command = find_command(arena, argv[help ? 2 : 1]);
    if (command == NULL)
        return STATUS_CANNOT_ANSWER;
    if (help || asks_for_help(argv + 2)) {
        print_help(command);
        return STATUS_YES;
    }
    return command->run(&(struct invocation){command, arena, argc - 1, argv + 1});
}

int main(int argc, char **argv)
{
    /* Standard error is written a line at a time: a report can have thousands of them. */
    (void)setvbuf(stderr, NULL, _IOLBF, 0);
    struct arena arena = {0};
    const int status = dispatch(&arena, argc, argv);
    arena_free(&arena);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        (void)fprintf(stderr, "ambit: cannot write the output: %s\n", strerror(errno));
        return STATUS_CANNOT_ANSWER;
    }
    return status;
}
