/*
 * This file makes the launcher's terminal raw, restores it, and copies its size. The monitor and
 * the joiner call it, without privilege.
 */
#include "enforcer/services/common/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

/* A terminal that does not control this session has no foreground to wait for. */
static bool in_foreground(int terminal)
{
    const pid_t group = tcgetpgrp(terminal);
    return group < 0 || group == getpgrp();
}

bool terminal_claim(struct terminal *terminal)
{
    if (!in_foreground(terminal->outer)) {
        terminal->raw = false; /* whoever has it now has set it up anew */
        return false;
    }
    if (terminal->raw)
        return true;
    if (tcgetattr(terminal->outer, &terminal->saved) < 0)
        return true; /* it has hung up, which the next read reports */
    if (!terminal->interactive)
        return terminal->saved.c_lflag & ICANON;

    struct termios raw = terminal->saved;
    cfmakeraw(&raw);
    terminal->raw = tcsetattr(terminal->outer, TCSANOW, &raw) == 0;
    terminal_copy_size(terminal);
    return true;
}

void terminal_release(struct terminal *terminal)
{
    if (terminal->raw)
        tcsetattr(terminal->outer, TCSANOW, &terminal->saved);
    terminal->raw = false;
}

void terminal_copy_size(const struct terminal *terminal)
{
    struct winsize size;
    if (ioctl(terminal->outer, TIOCGWINSZ, &size) == 0)
        ioctl(terminal->master, TIOCSWINSZ, &size);
}
