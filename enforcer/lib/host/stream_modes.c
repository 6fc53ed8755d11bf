/*
 * This file examines the standard streams, and decides which of them must be relayed. The planner
 * and the joiner call it with the caller's rights.
 */
#include "enforcer/lib/host/stream_modes.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"

bool stream_modes_have_terminal(const struct stream_modes *modes)
{
    return modes->of[0] == STREAM_TERMINAL || modes->of[1] == STREAM_TERMINAL ||
           modes->of[2] == STREAM_TERMINAL;
}

static struct stream_modes find_terminals(struct stat status[3])
{
    struct stream_modes modes = {0};
    dev_t terminal = 0;
    for (int stream = 0; stream < 3; stream++) {
        must(fstat(stream, &status[stream]), "examine a standard stream");
        if (!S_ISCHR(status[stream].st_mode) || !isatty(stream))
            continue;
        if (terminal == 0) {
            terminal = status[stream].st_rdev;
            must(tcgetattr(stream, &modes.settings), "read the terminal's settings");
            (void)ioctl(stream, TIOCGWINSZ, &modes.size);
        }
        modes.of[stream] = terminal == status[stream].st_rdev ? STREAM_TERMINAL : STREAM_PIPE;
    }
    /* In a pipeline the terminal is shared with the commands that follow. */
    modes.interactive = modes.of[STDIN_FILENO] == STREAM_TERMINAL && !S_ISFIFO(status[1].st_mode) &&
                        !S_ISSOCK(status[1].st_mode);
    modes.outputs_are_one =
        status[1].st_dev == status[2].st_dev && status[1].st_ino == status[2].st_ino;
    return modes;
}

struct stream_modes stream_modes_of_terminals(void)
{
    struct stat status[3];
    return find_terminals(status);
}

/*
 * `> /dev/stdout` opens the stream anew, with the workload's rights. An anonymous pipe of the
 * caller's is opened up in the direction that it was passed in: only a process that may trace its
 * holder can name it at all.
 */
static bool can_reopen(const struct stream_needs *needs, int stream, const struct stat *status,
                       bool read_only)
{
    const mode_t right = read_only ? S_IROTH : S_IWOTH;
    const bool permitted = status->st_uid == needs->workload || (status->st_mode & right);
    struct statfs system;
    if (permitted && !needs->rules_fixed)
        return true;
    return fstatfs(stream, &system) == 0 && system.f_type == PIPEFS_MAGIC &&
           (permitted || fchmod(stream, (status->st_mode & 0777) | right) == 0);
}

static bool needs_pipe(const struct stream_needs *needs, int stream, const struct stat *status)
{
    if (S_ISDIR(status->st_mode))
        fail("standard stream %d is a directory, which would lead out of the sandbox", stream);
    const bool is_output = stream != STDIN_FILENO;
    if (is_output && needs->counted)
        return true;
    if (!S_ISFIFO(status->st_mode) && !S_ISREG(status->st_mode))
        return false;
    const bool read_only = (must(fcntl(stream, F_GETFL), "examine a standard stream") &
                            (O_WRONLY | O_RDWR)) == O_RDONLY;
    /* The file's own descriptor would let its owner change its mode and times. */
    if (!is_output && read_only && S_ISREG(status->st_mode))
        return true;
    return !can_reopen(needs, stream, status, read_only) && is_output;
}

struct stream_modes stream_modes_choose(struct stream_needs needs)
{
    struct stat status[3];
    struct stream_modes modes = find_terminals(status);
    for (int stream = 0; stream < 3; stream++)
        if (modes.of[stream] == STREAM_DIRECT && needs_pipe(&needs, stream, &status[stream]))
            modes.of[stream] = STREAM_PIPE;
    return modes;
}
