/* `ambit init` writes a first policy for the project in the working directory. */
#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "compiler/base/file_io.h"
#include "compiler/base/text.h"
#include "compiler/cli/command.h"

/* Only the names of the project's files are looked at, so none of their text enters the policy. */
static const struct trait {
    const char *marks; /* a pattern for glob(3) */
    const char *rules;
} traits[] = {
    {"pyproject.toml setup.py requirements*.txt *.py",
     "# Python\nuse std/python\nrun pytest optional\n"},
    {"package.json", "# Node.js\nuse std/node\n"},
    {"Cargo.toml", "# Rust\nuse std/rust\n"},
    {"go.mod", "# Go\nuse std/go\n"},
    {"pom.xml build.gradle build.gradle.kts", "# Java\nuse std/java\n"},
    {"CMakeLists.txt configure.ac meson.build *.c *.cc *.cpp src/*.c src/*.cc src/*.cpp",
     "# C and C++\nuse std/c\n"},
    {"Makefile GNUmakefile", "run make\n"},
    {"Cargo.toml CMakeLists.txt Makefile package.json",
     "# To let it start what it builds or installs, which may be any program:\n"
     "# run $workspace because \"the tests are compiled\"\n"},
    {"go.mod", "# To let `go test` start what it builds, which may be any program:\n"
               "# run /tmp because \"the tests are compiled\"\n"},
    {".git", "# To let it commit, replace these two rules with `use std/git-commit`.\n"
             "use std/git\n"
             "protect $workspace/.git because \"hooks and config run on the host\"\n"
             "expect deny write $workspace/.git/config\n"},
};

static const char opening[] =
    "ambit 1\n"
    "# `ambit show` lists all that this allows, and `ambit test` checks the `expect` rules.\n"
    "use std/base, std/shell\n"
    "\n"
    "param workspace default cwd\n"
    "write $workspace\n"
    "hide $workspace/**/.env because \"it holds secrets\"\n"
    "\n";

static const char closing[] = "# There is no network until a rule names a host:\n"
                              "# connect api.example.com:443 upload 50MiB\n"
                              "\n"
                              "limit memory 4GiB best-effort\n"
                              "limit processes 512 best-effort\n"
                              "limit time 30min\n"
                              "\n"
                              "expect allow write $workspace/notes.txt\n"
                              "expect deny read $workspace/.env\n"
                              "expect deny read ~/.ssh/id_ed25519\n"
                              "expect deny connect paste.example.org:443\n";

/* Whether a file here matches one of these patterns, which spaces separate. */
static bool is_present(struct arena *arena, const char *marks)
{
    char *rest = arena_copy(arena, marks, strlen(marks));
    bool present = false;
    while (rest != NULL && !present) {
        glob_t found;
        present = glob(strsep(&rest, " "), GLOB_NOSORT, NULL, &found) == 0;
        globfree(&found);
    }
    return present;
}

static const char *compose(struct arena *arena)
{
    struct buffer text = {.arena = arena};
    buffer_add(&text, opening);
    for (size_t i = 0; i < COUNT_OF(traits); i++)
        if (is_present(arena, traits[i].marks))
            buffer_add(&text, arena_format(arena, "%s\n", traits[i].rules));
    buffer_add(&text, closing);
    return buffer_text(&text);
}

static int run(const struct invocation *call)
{
    static const struct option options[] = {{"output", required_argument, NULL, 'o'}, {0}};
    const char *path = "agent.ambit";
    for (int option; (option = command_option(call, "o:", options)) != OPTIONS_END; path = optarg)
        if (option == OPTION_REFUSED)
            return STATUS_CANNOT_ANSWER;
    if (optind < call->argc)
        return command_misused(call, "unexpected `%s`", call->argv[optind]);

    const char *fault = file_create(path, compose(call->arena));
    if (fault != NULL)
        return command_fail(call, "cannot write `%s`: %s", path, fault);
    const char *name = shown(call->arena, path);
    (void)printf("Wrote %s. Read it, then try:\n  ambit show %s\n  ambit run %s -- sh\n", name,
                 name, name);
    return STATUS_YES;
}

const struct command command_init = {
    .name = "init",
    .summary = "Write a starting policy for the project in this directory",
    .usage = "[-o POLICY]",
    .details = "It grants the project's directory and the tools of the languages found there, and\n"
               "no network. An existing file is never replaced.\n\n"
               "  -o, --output POLICY  the file to write; by default, agent.ambit\n",
    .example = "ambit init",
    .run = run,
};
