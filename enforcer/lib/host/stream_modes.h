/*
 * This module chooses how each standard stream of this process reaches the workload: directly, or
 * relayed through a terminal or a pipe. The planner and the joiner call it with the caller's
 * rights.
 */
#pragma once

#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/types.h>
#include <termios.h>

/* All but the direct ones are relayed. */
enum stream_mode {
    STREAM_DIRECT,
    STREAM_TERMINAL,
    STREAM_PIPE
};

struct stream_modes {
    enum stream_mode of[3];
    bool interactive; /* the launcher's terminal goes raw, and the sandbox's own does the editing */
    bool outputs_are_one;    /* as after `2>&1` */
    struct termios settings; /* of the terminal, if there is one */
    struct winsize size;
};

struct stream_needs {
    uid_t workload;
    bool counted;     /* by `limit output` */
    bool rules_fixed; /* it is too late for a Landlock rule, so nothing with a path can be reopened
                       */
};

bool stream_modes_have_terminal(const struct stream_modes *modes);

/* Decides for the terminals alone, and changes nothing. */
struct stream_modes stream_modes_of_terminals(void);

/* Call it with the caller's user, since it widens the mode of the caller's pipes. Fails on a
 * directory. */
struct stream_modes stream_modes_choose(struct stream_needs needs);
