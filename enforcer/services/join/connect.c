/*
 * This file connects a joiner to a held sandbox, and sends its request. Only the holder's user may,
 * so for root this is a service of its own, after which the joiner goes on as nobody.
 */
#include "enforcer/services/join/connect.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/join_request.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/common/service_rights.h"
#include "sdk/c/join/client.h"

/* A script may start the holder in the background, and join in its next line. */
enum {
    PATIENCE_MS = 2000,
    PAUSE_MS = 2
};

void join_interrupt(const struct launch *launch, int signals)
{
    struct signalfd_siginfo signal;
    must(read(signals, &signal, sizeof(signal)), "read a signal");
    const int number = (int)signal.ssi_signo;
    if (sigismember(&launch->signal_mask, number) == 1)
        return;
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    kill(getpid(), number);
    must(sigprocmask(SIG_UNBLOCK, &one, NULL), "act on a signal");
    must(sigprocmask(SIG_BLOCK, &one, NULL), "act on a signal");
}

static _Noreturn void give_up(const char *path)
{
    if (errno == ENOENT || errno == ECONNREFUSED)
        fail("--join %s: no sandbox is held there; start one with --hold, or see why it ended",
             path);
    if (errno == EACCES)
        fail("--join %s: %m; only the holder's user can join", path);
    if (errno == EPROTOTYPE)
        fail("--join %s: it is another program's socket", path);
    fail("--join %s: %m", path);
}

/* Anyone could have made a socket in a shared directory, to be sent this user's streams. */
static void check_holder(int connection, const char *path)
{
    const int64_t user = join_holder_user(connection);
    if (user < 0)
        fail("cannot identify the holder: %m");
    if (user != geteuid())
        fail("--join %s: it is held by user %u; only the holder's user can join", path,
             (uid_t)user);
}

/* A joiner must not seem to narrow, audit or redirect what the holder has settled. */
static void check_options(const struct options *options)
{
    for (char *const *word = options->arguments + 1; *word != NULL && strcmp(*word, "--") != 0;
         word++) {
        if (strcmp(*word, "--join") == 0)
            word++;
        else if (strcmp(*word, "--quiet") != 0 && strncmp(*word, "--join=", strlen("--join=")) != 0)
            fail("--join takes only --quiet; give %s to the holder", *word);
    }
}

int join_connect(const struct launch *launch, int signals)
{
    const char *path = launch->options.join;
    check_options(&launch->options);
    int connection = -1;
    for (const int64_t deadline = now_ms() + PATIENCE_MS; (connection = join_dial(path)) < 0;) {
        if ((errno != ENOENT && errno != ECONNREFUSED) || now_ms() >= deadline)
            give_up(path);
        if (poll(&(struct pollfd){signals, POLLIN, 0}, 1, PAUSE_MS) > 0)
            join_interrupt(launch, signals);
    }
    check_holder(connection, path);
    /* Only now, so that the join child wakes meanwhile. */
    FREEING struct join_request *const request = join_request_make(launch);
    join_request_send(connection, request);
    return connection;
}

int connect_serve(struct launch *launch, int channel)
{
    service_confine(SERVICE_CONNECT);
    service_fill_slot(channel, SLOT_HOLD_SOCKET, join_connect(launch, -1));
    channel_send(channel, MESSAGE_READY, 0, -1);
    return 0;
}
