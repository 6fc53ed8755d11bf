/* Ends a stalled set-up. The supervisor calls this, with the launcher's privilege. */
#include "enforcer/run/setup_wait.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/run/children.h"

static int64_t deadline_ms = INT64_MAX;
static pthread_t timekeeper;
static int timekeeper_stop = -1;

/* Returns false if the deadline came first. */
static bool poll_until_deadline(struct pollfd *sources, size_t count)
{
    for (;;) {
        const int64_t left = deadline_ms - now_ms();
        const int ready = poll(sources, count, left < 0 ? 0 : left < INT_MAX ? (int)left : INT_MAX);
        if (ready < 0 && errno != EINTR)
            fail("cannot wait for the set-up: %m");
        if (ready > 0 || left <= 0)
            return ready > 0;
    }
}

static void name_time_limit(const struct policy *policy, const char *awaited)
{
    char rule[512];
    notice("the set-up was ended by %s while it waited for %s, so the command never ran; look for "
           "a file system or a pipe that does not answer, or raise the limit",
           policy_cite(policy, policy_limit(policy, LIMIT_TIME)->origin, rule, sizeof(rule)),
           awaited);
}

static void *keep_time(void *policy)
{
    if (poll_until_deadline(&(struct pollfd){timekeeper_stop, POLLIN, 0}, 1))
        return NULL;
    name_time_limit(policy, "a file that an option names");
    _exit(STATUS_TIME_LIMIT);
}

void setup_begin(const struct launch *launch)
{
    const struct options *options = &launch->options;
    const struct limit *time = policy_limit(&launch->bundle.policy, LIMIT_TIME);
    if (time == NULL)
        return;
    deadline_ms = now_ms() + (int64_t)time->value;
    if (options->secrets.count == 0 && options->audit == NULL && options->approver == NULL)
        return;
    timekeeper_stop = must(eventfd(0, EFD_CLOEXEC), "time the set-up");
    errno = pthread_create(&timekeeper, NULL, keep_time, (void *)&launch->bundle.policy);
    if (errno != 0)
        fail("cannot time the set-up: %m");
}

/* Init is cloned behind the C library's back, which is safe only with a single thread. */
void setup_files_opened(void)
{
    CLOSING const int stop = timekeeper_stop;
    if (stop < 0)
        return;
    must(eventfd_write(stop, 1), "time the set-up");
    pthread_join(timekeeper, NULL);
}

/* A signal that the launcher ignores or blocks, as under nohup, ends nothing. */
static int open_ending_signals(const struct launch *launch)
{
    static const int ending[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(ending); i++) {
        struct sigaction action;
        must(sigaction(ending[i], NULL, &action), "examine a signal");
        if (action.sa_handler != SIG_IGN && sigismember(&launch->signal_mask, ending[i]) == 0)
            sigaddset(&signals, ending[i]);
    }
    return must(signalfd(-1, &signals, SFD_CLOEXEC), "watch for signals");
}

void setup_await(struct run *run, int descriptor, const char *awaited)
{
    enum {
        PATIENCE_MS = 100 /* most waits are over sooner, and so need no signalfd */
    };
    struct pollfd sources[] = {{descriptor, POLLIN, 0}, {-1, POLLIN, 0}};
    if (must(poll(sources, 1, PATIENCE_MS), "wait for the set-up") > 0)
        return;
    CLOSING const int signals = open_ending_signals(&run->launch);
    sources[1].fd = signals;
    if (!poll_until_deadline(sources, COUNT_OF(sources))) {
        name_time_limit(&run->launch.bundle.policy, awaited);
        children_give_up(STATUS_TIME_LIMIT);
    }
    if (sources[0].revents != 0)
        return;
    struct signalfd_siginfo signal;
    must(read(signals, &signal, sizeof(signal)), "read a signal");
    notice("the set-up was ended by signal %u while it waited for %s, so the command never ran",
           signal.ssi_signo, awaited);
    children_give_up(STATUS_SIGNAL + (int)signal.ssi_signo);
}
