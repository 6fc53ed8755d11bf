/* This file draws and erases the line that shows how far a pull has come. */
#include "compiler/tools/images/progress.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#define MIB ((double)(1 << 20))

static int shown_width;

/* Spaces erase the last line on any terminal. A line that wrapped could not be drawn over. */
static void draw(const char *line, int width)
{
    struct winsize window = {0};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0)
        width = MIN(width, window.ws_col - 1);
    (void)dprintf(STDERR_FILENO, "\r%-*.*s%s", shown_width, width, line, width == 0 ? "\r" : "");
    shown_width = width;
}

void progress_show(const char *doing, uint64_t done, uint64_t total)
{
    char line[128];
    if (!isatty(STDERR_FILENO))
        return;
    const double part = (double)MIN(done, total);
    const int width = total == 0
                          ? snprintf(line, sizeof(line), "%s", doing)
                          : snprintf(line, sizeof(line), "%s: %.0f%%, %.1f of %.1f MiB", doing,
                                     100 * part / (double)total, part / MIB, (double)total / MIB);
    draw(line, MIN(width, (int)sizeof(line) - 1));
}

void progress_clear(void)
{
    if (shown_width > 0)
        draw("", 0);
}
