/*
 * Under `--trace`, reports the paths that a call names, with what the policy says to them. It only
 * watches: mounts and Landlock decide, so a workload that swaps a path misleads only the record.
 */
#pragma once

#include <linux/seccomp.h>

#include "enforcer/services/init/init.h"

enum file_use {
    USE_NONE,
    USE_LOOK,         /* asks about a file without opening it; reported only if it is not there */
    USE_LOOK_AT_LINK, /* the same, without following a link at the end */
    USE_OPEN,         /* its flags are the argument after the path */
    USE_OPEN_HOW,     /* that argument points at them */
    USE_CHANGE,       /* of the file that the path leads to, or a new one */
    USE_MAKE,         /* a new name */
    USE_REMOVE,       /* a name that exists */
    USE_REPLACE,      /* a name, whether it exists or not */
};

struct file_call {
    int number;
    bool at; /* a directory's descriptor comes before each path */
    struct path_argument {
        enum file_use use;
        size_t position;
        size_t at_flags; /* the position of flags such as AT_SYMLINK_NOFOLLOW, or 0 */
    } paths[2];
};

extern const struct file_call file_calls[];
extern const size_t file_call_count;

void access_report(const struct sandbox *sandbox, const struct seccomp_notif *call);
