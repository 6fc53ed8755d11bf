/*
 * This module manages the launcher's terminal. The workload never holds it: it has one of its own,
 * to which this one is relayed, so it can neither push input here nor read keys once the run is in
 * the background. The monitor and the joiner call it, without privilege.
 */
#pragma once

#include <stdbool.h>
#include <termios.h>

struct terminal {
    int outer;  /* one of the monitor's standard streams, or -1 */
    int master; /* of the sandbox's terminal */
    bool interactive;
    bool raw;
    struct termios saved;
};

/*
 * Returns whether keys typed now are the workload's. An interactive run then makes the terminal
 * raw. One in a pipeline leaves it alone, and stays out of the way of a pager that has taken it.
 */
bool terminal_claim(struct terminal *terminal);
void terminal_release(struct terminal *terminal);
void terminal_copy_size(const struct terminal *terminal);
