/*
 * This module decides what may be done with a path. It compares text and never looks at a file, so
 * it serves both the paths of a launch, resolved on the host, and the symbolic paths of a review.
 * The services and the compiler call it; it makes no system call, and needs no rights.
 */
#pragma once

#include <sys/types.h>

#include "enforcer/lib/bundle/rules.h"
#include "enforcer/lib/match/path_kinds.h"

/* Whether a tree is shown through the git service, which checks each change to it. */
enum served {
    SERVED_NOT,
    SERVED_GIT_DIRECTORY,
    SERVED_WORK_TREE /* of a submodule that was not checked out at the launch */
};

/* A mount-plan entry at one literal path. Wildcards and command names are already expanded. */
struct grant {
    const char *path;
    struct mount_entry entry;
    /* What a launch found there; a review leaves these zero. */
    const char *text;   /* a link's target, or a generated file's content */
    const char *source; /* the host's path, if `path` is another name: see plan/places.h */
    mode_t mode;        /* 0 if the host has nothing at this path */
    uid_t owner;
    gid_t group;
    enum served served;
    bool personal;        /* it lies in a parameter or a writable tree */
    bool leads_to_hidden; /* a link on the way to a hidden path */
};

struct grants {
    const struct grant *items; /* in the order of `grant_compare` */
    size_t count;
    const struct setting *run_any; /* or NULL */
};

/* The grants that bear on a path, each NULL or the deepest of its kind. */
struct path_verdict {
    const struct grant *tree; /* what makes it visible, and says whose files these are */
    const struct grant *run;
    const struct grant *plain_run; /* one that does not say `ask` */
    const struct grant *load;
    const struct grant *deny_run;
    const struct grant *protect;
    const struct grant *hide;
    bool readable;
    bool writable;
    bool runnable;
    bool mappable; /* as code */
};

/* Orders a directory just before all that is beneath it, and grants on one path by kind. */
int grant_compare(const void *left, const void *right);

struct path_verdict match_path(const struct grants *grants, const char *path);

/* For a file that may run: the rule under which it must be asked about, or ORIGIN_BASELINE. */
origin_id path_run_question(const struct policy *policy, const struct path_verdict *verdict);
