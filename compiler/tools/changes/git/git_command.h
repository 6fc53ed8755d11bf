/*
 * This module runs the host's git, and makes the temporary repositories in which it reads what a
 * workload wrote. Git gets a fixed environment, and neither the system's nor the user's settings.
 * It runs no hook, and its work tree is an empty directory, so no attribute can select a filter.
 */
#pragma once

#include <sys/types.h>

#include "compiler/base/arena.h"
#include "enforcer/lib/base/system.h"

#define GIT_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Start with `{.arena = arena}`, and `git_act_for`. */
struct git {
    struct arena *arena;
    uid_t user;
    gid_t group;
    const char *home;      /* that user's, or NULL */
    const char *temporary; /* a directory that is removed when the program ends */
    const char *error;     /* why the last command failed, or its first warning; else NULL */
};

struct git_call {
    const char *directory; /* the git directory */
    const char *const *words;
    const char *input; /* or NULL */
    size_t input_size; /* 0 stands for the length of `input` */
    int input_file;    /* used instead of `input` if it is above 0, and read from its start */
    const char *index; /* or NULL for the repository's own */
};

struct git_output {
    char *text; /* in the arena, followed by a NUL; NULL if the command failed */
    const char *end;
};

/*
 * When root is the user, git runs as the owner of `path`, or of the nearest directory above it that
 * exists. Then what git writes belongs to that user, and that user's settings never bind root.
 */
void git_act_for(struct git *git, const char *path);

/* Returns the output in a file without a name, which the caller closes; or -1. */
int git_run_to_file(struct git *git, const struct git_call *call);
struct git_output git_run(struct git *git, const struct git_call *call);

/* The first line of the output of a command that has no input; or NULL if it fails. */
const char *git_ask(struct git *git, const char *directory, const char *const *words);

/*
 * Makes an empty repository, and returns its git directory. It can read the objects of the git
 * directory `host`, unless that is NULL.
 */
const char *git_make_temporary(struct git *git, const char *name, const char *format,
                               const char *host);

/* Makes a file, and the directory that holds it, in such a repository. The caller closes it. */
int git_make_file(const struct git *git, const char *directory, const char *name);
