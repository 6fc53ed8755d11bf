/*
 * This file makes the sandbox's terminal and pipes, and gives their ends to the command and the
 * relay. Init and the join children call it, with the workload's user and no capability.
 */
#include "enforcer/services/init/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/bundle/landlock.h"
#include "enforcer/services/common/service.h"

int streams_make_terminal(int ends[2])
{
    enum {
        FLAGS = O_RDWR | O_NOCTTY | O_CLOEXEC
    };
    const int unlocked = 0;
    const int master = open("/dev/ptmx", FLAGS);
    const bool ready = master >= 0 && ioctl(master, TIOCSPTLCK, &unlocked) == 0;
    const int terminal = ready ? ioctl(master, TIOCGPTPEER, FLAGS) : -1;
    if (terminal < 0) {
        close_owned(&master);
        return -1;
    }
    ends[0] = master;
    ends[1] = terminal;
    return 0;
}

static void take_terminal(const struct stream_modes *modes, int terminal)
{
    struct termios settings = modes->settings;
    if (!modes->interactive) { /* the launcher's terminal still echoes, and still ends lines */
        settings.c_lflag &= ~(tcflag_t)ECHO;
        settings.c_oflag &= ~(tcflag_t)OPOST;
    }
    must(tcsetattr(terminal, TCSANOW, &settings), "set the sandbox's terminal up");
    must(ioctl(terminal, TIOCSWINSZ, &modes->size), "size the sandbox's terminal");
    must(ioctl(terminal, TIOCSCTTY, 0), "take the sandbox's terminal");
}

/* After `2>&1` both streams share one pipe, which keeps their order. */
static void add_pipe(struct streams *streams, const struct stream_modes *modes, int stream)
{
    if (stream == STDERR_FILENO && modes->of[1] == STREAM_PIPE && modes->outputs_are_one) {
        streams->ends[stream] = streams->ends[1];
        return;
    }
    int ends[2];
    const bool is_input = stream == STDIN_FILENO;
    must(pipe2(ends, O_CLOEXEC), "make a pipe for a standard stream");
    streams->far[stream] = ends[is_input];
    streams->ends[stream] = ends[!is_input];
}

struct streams streams_make(const struct stream_modes *modes, const int terminal[2])
{
    struct streams streams = {{-1, -1, -1}, {-1, -1, -1}, -1};
    for (int stream = 0; stream < 3; stream++) {
        if (modes->of[stream] == STREAM_PIPE)
            add_pipe(&streams, modes, stream);
        if (modes->of[stream] != STREAM_TERMINAL)
            continue;
        if (streams.terminal < 0) {
            take_terminal(modes, terminal[1]);
            streams.far[stream] = terminal[0];
        }
        streams.ends[stream] = streams.terminal = terminal[1];
    }
    return streams;
}

/* Only in the direction that it is open in. EBADFD is for pipes and sockets, which need no rule. */
static void allow_reopening(const struct sandbox *sandbox, int stream)
{
    const int mode =
        must(fcntl(stream, F_GETFL), "examine a standard stream") & (O_WRONLY | O_RDWR);
    const uint32_t writing =
        RIGHT_WRITE_FILE | (sandbox->launch->landlock_abi >= ABI_TRUNCATE ? RIGHT_TRUNCATE : 0);
    const struct landlock_path_beneath_attr rule = {
        (mode == O_WRONLY ? 0 : RIGHT_READ_FILE) | (mode == O_RDONLY ? 0 : writing), stream};
    if (syscall(SYS_landlock_add_rule, sandbox->ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) <
            0 &&
        errno != EBADFD)
        fail("cannot add a Landlock rule for a standard stream: %m");
}

struct stream_modes streams_of(const struct sandbox *sandbox, struct stream_modes modes)
{
    if (has_machine(sandbox))
        cfmakeraw(&modes.settings);
    return modes;
}

struct streams streams_open(const struct sandbox *sandbox)
{
    const struct stream_modes own = streams_of(sandbox, sandbox->plan->streams);
    const struct stream_modes *modes = &own;
    int terminal[2] = {-1, -1};
    if (stream_modes_have_terminal(modes))
        must(streams_make_terminal(terminal), "make a terminal for the sandbox");
    const struct streams streams = streams_make(modes, terminal);
    for (int stream = 0; stream < 3; stream++) {
        if (modes->of[stream] == STREAM_DIRECT)
            allow_reopening(sandbox, stream);
        if (streams.far[stream] >= 0)
            service_fill_slot(sandbox->control, SLOT_STREAM_0 + stream, streams.far[stream]);
        close_owned(&streams.far[stream]);
    }
    return streams;
}

void streams_adopt(const struct streams *streams)
{
    for (int stream = 0; stream < 3; stream++)
        if (streams->ends[stream] >= 0)
            must(dup2(streams->ends[stream], stream), "hand a stream to the workload");
}
