#include "enforcer/run/inherit.h"

#include <fcntl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"

void inherit_fill_streams(void)
{
    for (int stream = 0; stream < 3; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) != stream)
            fail("cannot open /dev/null for a closed stream: %m");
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
