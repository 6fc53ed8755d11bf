/*
 * Each sub-command is one file, compiler/cli/command_NAME.c, that defines `command_NAME`. The build
 * makes the table of commands from the file names.
 */
#pragma once

#include <getopt.h>

#include "compiler/base/arena.h"
#include "compiler/base/status.h"
#include "enforcer/lib/bundle/rules.h"

struct compilation;
struct running;

/* One use of a command. `argv[0]` is its name. */
struct invocation {
    const struct command *command;
    struct arena *arena;
    int argc;
    char **argv;
};

struct command {
    const char *name;
    const char *summary; /* one line, with no full stop */
    const char *usage;   /* what follows `ambit NAME` */
    const char *details; /* whole lines: what it does, and its options */
    const char *example; /* a whole command line */
    enum status failure; /* for bad usage and the like; 0 stands for STATUS_CANNOT_ANSWER */
    int (*run)(const struct invocation *call); /* `--help` never gets this far */
};

/* In alphabetical order; ends with NULL. */
extern const struct command *const commands[];

/* These print the message as text, whatever it holds, and return the command's failure status. */
int command_fail(const struct invocation *call, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
int command_misused(const struct invocation *call, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

enum {
    OPTIONS_END = -1,
    OPTION_REFUSED = '?' /* it has been reported */
};

/* `getopt_long`, with messages in our words. Operands may stand between options. */
int command_option(const struct invocation *call, const char *letters,
                   const struct option *options);

/*
 * Reads options that each choose a format. Returns the `val` of the one given, 0 for none, or
 * OPTION_REFUSED.
 */
int command_format(const struct invocation *call, const struct option *formats);

/* After the options: the one operand, or NULL after reporting that there is not exactly one. */
const char *command_operand(const struct invocation *call, const char *what);

/* The index of the first `--`, or `argc` if there is none. */
int command_options_end(const struct invocation *call);

/* Compiles a policy or reads a bundle. Returns NULL after reporting its errors. */
const struct compilation *command_policy(const struct invocation *call, const char *path);

/* Opens the run that the one operand names. Returns false after reporting why it cannot. */
bool command_find_run(const struct invocation *call, struct running *run);

/* Takes the kernel's name for an architecture, or Debian's. Returns whether it knows the name. */
bool arch_parse(const char *name, enum bundle_arch *arch);
