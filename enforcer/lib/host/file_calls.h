/*
 * This table lists the system calls that name files, with the arguments that hold the paths and
 * what is done with each. Init reads it for `--trace`, and so does `ambit learn`. It is only data,
 * and needs no rights.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    NUMBER_FCHMODAT2 = 452 /* on every architecture; older C libraries lack the name */
};

enum file_use {
    FILE_NONE,
    FILE_LOOK,          /* asks about a file without opening it */
    FILE_LOOK_AT_LINK,  /* the same, without following a link at the end */
    FILE_ENTER,         /* makes it the working directory */
    FILE_OPEN,          /* its flags are the argument after the path */
    FILE_OPEN_HOW,      /* that argument points at them */
    FILE_CHANGE,        /* of the file that the path leads to, or a new one */
    FILE_SET_ATTRIBUTE, /* its owner, its times and the like; `--trace` leaves these out */
    FILE_MAKE,          /* a new name */
    FILE_REMOVE,        /* a name that exists */
    FILE_REPLACE,       /* a name, whether it exists or not */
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
