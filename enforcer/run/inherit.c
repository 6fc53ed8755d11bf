#include "enforcer/run/inherit.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "enforcer/base/fail.h"

void inherit_fill_streams(void)
{
    for (int stream = 0; stream < 3; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) != stream)
            fail("cannot open /dev/null for a closed stream: %m");
}

/*
 * `> /dev/stdout` opens the stream anew, with the workload's rights. An anonymous pipe of the
 * caller's is opened up in the direction that it was passed in: only a process that may trace its
 * holder can name it at all.
 */
static bool can_reopen(const struct launch *launch, int stream, const struct stat *status,
                       bool read_only)
{
    const mode_t right = read_only ? S_IROTH : S_IWOTH;
    struct statfs system;
    if (status->st_uid == launch->workload.uid || (status->st_mode & right))
        return true;
    return (launch->caller.uid == 0 || launch->caller.uid == status->st_uid) &&
           fstatfs(stream, &system) == 0 && system.f_type == PIPEFS_MAGIC &&
           fchmod(stream, (status->st_mode & ACCESSPERMS) | right) == 0;
}

static enum stream_way choose_way(const struct launch *launch, int stream,
                                  const struct stat *status, dev_t *terminal)
{
    if (S_ISDIR(status->st_mode))
        fail("standard stream %d is a directory, which would lead out of the sandbox", stream);
    if (S_ISCHR(status->st_mode) && isatty(stream)) {
        *terminal = *terminal != 0 ? *terminal : status->st_rdev;
        return *terminal == status->st_rdev ? STREAM_TERMINAL : STREAM_PIPE;
    }
    const bool is_output = stream != STDIN_FILENO;
    if (is_output && policy_limit(&launch->bundle.policy, LIMIT_OUTPUT) != NULL)
        return STREAM_PIPE;
    const bool read_only =
        (must(fcntl(stream, F_GETFL), "examine a standard stream") & O_ACCMODE) == O_RDONLY;
    /* The file's own descriptor would let its owner change its mode and times. */
    if (!is_output && read_only && S_ISREG(status->st_mode))
        return STREAM_PIPE;
    const bool has_name = S_ISFIFO(status->st_mode) || S_ISREG(status->st_mode);
    const bool out_of_reach = has_name && !can_reopen(launch, stream, status, read_only);
    return out_of_reach && is_output ? STREAM_PIPE : STREAM_DIRECT;
}

void inherit_streams(struct launch *launch)
{
    keep_descriptors(NULL, 0);
    struct stat status[3];
    dev_t terminal = 0;
    for (int stream = 0; stream < 3; stream++) {
        must(fstat(stream, &status[stream]), "examine a standard stream");
        launch->streams[stream] = choose_way(launch, stream, &status[stream], &terminal);
    }
    /* In a pipeline the terminal is shared with the commands that follow. */
    launch->interactive = launch->streams[STDIN_FILENO] == STREAM_TERMINAL &&
                          !S_ISFIFO(status[1].st_mode) && !S_ISSOCK(status[1].st_mode);
}

/* Signals are blocked and never handled, so the command inherits what its launcher ignored. */
int inherit_signals(struct launch *launch)
{
    static const int heard[] = {SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP};
    static const int unheard[] = {SIGPIPE, SIGXFSZ, SIGWINCH, SIGTTIN, SIGTTOU, SIGCONT};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(heard); i++)
        sigaddset(&signals, heard[i]);
    const int descriptor = must(signalfd(-1, &signals, SFD_CLOEXEC), "watch for signals");
    for (size_t i = 0; i < COUNT_OF(unheard); i++)
        sigaddset(&signals, unheard[i]);
    must(sigprocmask(SIG_BLOCK, &signals, &launch->signal_mask), "block signals");
    must(sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL), "watch for exits");
    return descriptor;
}
