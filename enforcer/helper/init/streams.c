#include "enforcer/helper/init/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

#include "enforcer/base/channel.h"
#include "enforcer/base/fail.h"
#include "enforcer/bundle/landlock.h"

static void copy_settings(int outer, int inner, bool interactive)
{
    struct termios settings;
    struct winsize size;
    must(tcgetattr(outer, &settings), "read the terminal's settings");
    if (!interactive) { /* the launcher's terminal still echoes, and still ends lines */
        settings.c_lflag &= ~(tcflag_t)ECHO;
        settings.c_oflag &= ~(tcflag_t)OPOST;
    }
    must(tcsetattr(inner, TCSANOW, &settings), "set the sandbox's terminal up");
    if (ioctl(outer, TIOCGWINSZ, &size) == 0)
        must(ioctl(inner, TIOCSWINSZ, &size), "size the sandbox's terminal");
}

static int open_terminal(const struct sandbox *sandbox, int stream)
{
    enum {
        FLAGS = O_RDWR | O_NOCTTY | O_CLOEXEC
    };
    const int unlocked = 0;
    CLOSING const int master = must(open("/dev/ptmx", FLAGS), "make a terminal for the sandbox");
    must(ioctl(master, TIOCSPTLCK, &unlocked), "unlock the sandbox's terminal");
    const int terminal = must(ioctl(master, TIOCGPTPEER, FLAGS), "open the sandbox's terminal");
    copy_settings(stream, terminal, sandbox->plan->streams.interactive);
    must(ioctl(terminal, TIOCSCTTY, 0), "take the sandbox's terminal");
    channel_send(sandbox->control, MESSAGE_STREAM, stream, master);
    return terminal;
}

static int open_pipe(const struct sandbox *sandbox, int stream)
{
    int ends[2];
    const bool is_input = stream == STDIN_FILENO;
    must(pipe2(ends, O_CLOEXEC), "make a pipe for a standard stream");
    channel_send(sandbox->control, MESSAGE_STREAM, stream, ends[is_input]);
    close(ends[is_input]);
    return ends[!is_input];
}

/* After `2>&1` both streams share one pipe, which keeps their order. */
static bool outputs_are_one(void)
{
    struct stat out;
    struct stat error;
    return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &error) == 0 &&
           out.st_dev == error.st_dev && out.st_ino == error.st_ino;
}

/* Only in the direction that it is open in. EBADFD is for pipes and sockets, which need no rule. */
static void allow_reopening(const struct sandbox *sandbox, int stream)
{
    const int mode = must(fcntl(stream, F_GETFL), "examine a standard stream") & O_ACCMODE;
    const uint32_t writing =
        RIGHT_WRITE_FILE | (sandbox->launch->landlock_abi >= ABI_TRUNCATE ? RIGHT_TRUNCATE : 0);
    const struct landlock_path_beneath_attr rule = {
        (mode == O_WRONLY ? 0 : RIGHT_READ_FILE) | (mode == O_RDONLY ? 0 : writing), stream};
    if (syscall(SYS_landlock_add_rule, sandbox->ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) <
            0 &&
        errno != EBADFD)
        fail("cannot add a Landlock rule for a standard stream: %m");
}

struct streams streams_open(const struct sandbox *sandbox)
{
    const enum stream_way *ways = sandbox->plan->streams.of;
    struct streams streams = {{-1, -1, -1}, -1};
    must(setsid(), "start a session");
    for (int stream = 0; stream < 3; stream++) {
        if (ways[stream] == STREAM_TERMINAL && streams.terminal < 0)
            streams.terminal = open_terminal(sandbox, stream);
        if (ways[stream] == STREAM_TERMINAL)
            streams.ends[stream] = streams.terminal;
        else if (ways[stream] == STREAM_DIRECT)
            allow_reopening(sandbox, stream);
        else if (stream == STDERR_FILENO && ways[1] == STREAM_PIPE && outputs_are_one())
            streams.ends[stream] = streams.ends[1];
        else
            streams.ends[stream] = open_pipe(sandbox, stream);
    }
    return streams;
}

void streams_adopt(const struct streams *streams)
{
    for (int stream = 0; stream < 3; stream++)
        if (streams->ends[stream] >= 0)
            must(dup2(streams->ends[stream], stream), "hand a stream to the workload");
}
