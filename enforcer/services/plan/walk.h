/*
 * This module resolves a path on the host one component at a time, and remembers each symlink on
 * the way. The planner calls it with the caller's right to read files, and `ambit` with its user's.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct followed_link {
    const char *path; /* where the link itself lies; free of symlinks */
    const char *target;
    const struct followed_link *earlier;
};

/* All that it points to lives in the pool. */
struct resolved_path {
    const char *path; /* free of symlinks; what follows a missing component is kept as written */
    int error;        /* 0 if the path exists */
    bool dangling;    /* the last component as written exists, but is a link to a missing path */
    mode_t mode;
    uid_t owner;
    gid_t group;
    const struct followed_link *links; /* all that were followed */
};

/* An absolute `path` ignores `start`, which may then be NULL. */
struct resolved_path walk(const struct resolved_path *start, const char *path);

/* The same, but `locate` gives the host's path, on the heap, for each absolute target of a link. */
struct resolved_path walk_locating(const struct resolved_path *start, const char *path,
                                   char *(*locate)(const void *context, const char *target),
                                   const void *context);

/*
 * From here on, neither a symlink nor `..` leads out of this directory, which holds an image's
 * files. NULL says that there is no image. The text must last as long as the pool.
 */
void walk_set_image(const char *root);
bool walk_is_in_image(const char *path);

/* Whether this user can neither get into `path` nor change the permissions that are in the way. */
bool is_shut(const char *path);

bool is_program(const struct resolved_path *resolved);

/* For a message: the path, or its two ends if it is very long. The result is on the heap. */
char *abridged_path(const char *path);

/* The directory that holds `path`, in the pool. */
const char *parent_of(const char *path);
