/*
 * This file connects a joiner to a held sandbox, and sends its request. Only the holder's user may,
 * so root's joiner does that as root, and goes on as nobody.
 */
#include "enforcer/services/join/connect.h"

#include <errno.h>
#include <linux/capability.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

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

static int send_request(const struct launch *launch, int signals)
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
    /* It is built after connecting, so that the join child wakes meanwhile. */
    FREEING struct join_request *const request = join_request_make(launch);
    join_request_send(connection, request);
    return connection;
}

/*
 * The core has emptied the list of groups. With the capabilities for it, each of these two calls
 * sets the real, the effective and the saved id. CAP_KILL stays, to stop the other processes of
 * root's job as Ctrl-Z would.
 */
static void become_nobody(void)
{
    must(prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0), "change the user");
    must(setgid(NOBODY_ID), "change the group");
    must(setuid(NOBODY_ID), "change the user");
    must(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "forbid tracing");
    service_drop_capabilities(1U << CAP_KILL);
    uid_t uids[3] = {0};
    gid_t gids[3] = {0};
    must(getresuid(&uids[0], &uids[1], &uids[2]), "read the user back");
    must(getresgid(&gids[0], &gids[1], &gids[2]), "read the group back");
    for (size_t i = 0; i < COUNT_OF(uids); i++)
        if (uids[i] != NOBODY_ID || gids[i] != NOBODY_ID)
            fail("the change to user %u did not take effect", NOBODY_ID);
}

int join_connect(const struct launch *launch, int signals)
{
    const bool is_root = launch->caller.uid == 0;
    if (is_root)
        service_confine(SERVICE_CONNECT);
    const int connection = send_request(launch, signals);
    if (is_root)
        become_nobody();
    return connection;
}
