/* The command line of `ambit-run`. Texts point into its arguments. */
#pragma once

#include "enforcer/lib/base/system.h"

typedef LIST(const char *) word_list;

struct options {
    word_list sets;        /* NAME=PATH */
    word_list protects;    /* files of the run itself, which the workload must not change */
    word_list secrets;     /* NAME=FILE */
    word_list ports;       /* INSIDE=HOST */
    word_list labels;      /* KEY=VALUE */
    size_t protects_given; /* how many of `protects`, from the first, are from `--protect` */
    const char *user;
    const char *cgroup;
    const char *proxy;
    const char *approver;
    const char *ask_timeout;
    const char *name;
    const char *changes;
    const char *state;
    const char *store;
    const char *kernel;
    const char *trust;
    const char *revoked;
    const char *audit;
    const char *hold;
    const char *join;
    const char *owner; /* from libambit: see sdk/c/join/owner.h */
    bool help;
    bool version;
    bool trace;
    bool quiet;
    bool emulate;
    bool probe; /* the command is a question for the kernel: see services/init/probe/probe.h */
    const char *bundle;
    char *const *command;   /* empty under `--hold` */
    char *const *arguments; /* the whole command line */
};

/* Takes the words after `argv[0]`, and fails on any that it does not know. */
struct options options_parse(char *const *argv);
