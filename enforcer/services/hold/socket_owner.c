/*
 * This file is the service that makes the socket of a held sandbox, and removes it when its channel
 * closes. It has the caller's rights and a session of its own, so that it outlives a supervisor
 * that is killed. Meanwhile it tells each join child whether the bundle has been withdrawn, since
 * the lists are out of the sandbox's sight.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/common/service_rights.h"
#include "enforcer/services/common/withdrawn.h"

enum {
    LOCK_TRIES = 200,
    LOCK_PAUSE_US = 5000
};

/* The socket that this process has made, which a failure must remove too. */
static struct {
    const char *path;
    struct sockaddr_un address;
    int node;
} own;

/* An address is short, so it holds only the name, and this process moves to the directory. */
static struct sockaddr_un enter_directory(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *slash = strrchr(path, '/');
    const char *name = slash == NULL ? path : slash + 1;
    FREEING char *const directory = format_text("%.*s", (int)(name - path), path);
    if (*name == '\0' || strlen(name) >= sizeof(address.sun_path))
        fail("--hold %s: a socket's name has 1 to %zu bytes", path, sizeof(address.sun_path) - 1);
    if (slash != NULL && chdir(directory) < 0)
        fail("--hold %s: %m", path);
    memcpy(address.sun_path, name, strlen(name));
    return address;
}

/*
 * Keeps another holder from taking a socket that is bound, but not yet listening, for a stale one.
 * Any user can lock a shared directory, so the wait for the lock is bounded.
 */
static int lock_directory(void)
{
    const int directory = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int tries = 0;
         tries < LOCK_TRIES && flock(directory, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
         tries++)
        usleep(LOCK_PAUSE_US);
    return directory;
}

static int open_socket(void)
{
    return must(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "make a socket");
}

static void remove_stale(const struct sockaddr_un *address, const char *path)
{
    struct stat status;
    if (lstat(address->sun_path, &status) < 0)
        return;
    if (!S_ISSOCK(status.st_mode))
        fail("--hold %s: it exists, and is not a socket", path);
    if (status.st_uid != geteuid())
        fail("--hold %s: it is another user's socket", path);
    CLOSING const int probe = open_socket();
    if (connect(probe, (const struct sockaddr *)address, sizeof(*address)) == 0 ||
        (errno != ECONNREFUSED && errno != ENOENT))
        fail("--hold %s: it is in use; end its holder, or choose another path", path);
    if (unlink(address->sun_path) < 0 && errno != ENOENT)
        fail("--hold %s: cannot remove the stale socket: %m", path);
}

/* Returns the listener. `node` pins the file, so that no later one can get its number. */
static int listen_at(const struct sockaddr_un *address, const char *path, int *node)
{
    CLOSING const int lock = lock_directory();
    (void)lock;
    const int listener = open_socket();
    remove_stale(address, path);
    umask(~(mode_t)(S_IRUSR | S_IWUSR) & 0777);
    if (bind(listener, (const struct sockaddr *)address, sizeof(*address)) < 0)
        fail("--hold %s: %m", path);
    must(listen(listener, SOMAXCONN), "listen for joiners");
    *node = must(open(address->sun_path, O_PATH | O_NOFOLLOW | O_CLOEXEC), "open the socket");
    return listener;
}

static void remove_own(void)
{
    CLOSING const int lock = lock_directory();
    (void)lock;
    const char *name = own.address.sun_path;
    struct stat made;
    struct stat present;
    if (fstat(own.node, &made) == 0 && lstat(name, &present) == 0 &&
        made.st_dev == present.st_dev && made.st_ino == present.st_ino && unlink(name) < 0)
        notice("cannot remove the socket %s: %m", own.path);
}

/* Where the bundle can be withdrawn, returns the channel on which join children ask. Else -1. */
static int open_checks(const struct launch *launch, int channel)
{
    int ends[2];
    if (!withdrawn_is_possible(launch))
        return -1;
    channel_open(ends);
    service_fill_slot(channel, SLOT_HOLD_CHECKS, ends[1]);
    close(ends[1]);
    return ends[0];
}

/* Returns when the supervisor closes the channel. */
static void answer_checks(const struct launch *launch, int checks, int channel)
{
    struct pollfd sources[] = {{channel, POLLIN, 0}, {checks, POLLIN, 0}};
    while (sources[0].revents == 0) {
        must(poll(sources, COUNT_OF(sources), -1), "wait for the hold to end");
        if (sources[1].revents != 0 && !withdrawn_answer(launch, checks))
            sources[1].fd = -1;
    }
}

/* libambit has made the socket. */
static int serve_checks_alone(const struct launch *launch, const struct file_rules *rules,
                              int channel)
{
    service_confine_files(SERVICE_HOLD, rules);
    service_confine_calls(SERVICE_HOLD, 0);
    CLOSING const int checks = open_checks(launch, channel);
    channel_send(channel, MESSAGE_READY, 0, -1);
    answer_checks(launch, checks, channel);
    return 0;
}

int hold_serve(struct launch *launch, int channel)
{
    const char *path = launch->options.hold;
    must(setsid(), "start a session");
    const struct file_rules rules = service_files(SERVICE_HOLD);
    withdrawn_prepare_to_answer(launch, &rules);
    if (launch->options.owner != NULL)
        return serve_checks_alone(launch, &rules, channel);
    own.path = path;
    own.address = enter_directory(path);
    file_rules_allow(&rules, ".",
                     RIGHT_READ_DIR | RIGHT_MAKE_SOCK | RIGHT_RESOLVE_UNIX | RIGHT_REMOVE_FILE);
    service_confine_files(SERVICE_HOLD, &rules);
    service_confine_calls(SERVICE_HOLD, 0);
    CLOSING const int checks = open_checks(launch, channel);
    const int listener = listen_at(&own.address, path, &own.node);
    fail_through(remove_own);
    service_fill_slot(channel, SLOT_HOLD_SOCKET, listener);
    close(listener);
    channel_send(channel, MESSAGE_READY, 0, -1);
    answer_checks(launch, checks, channel);
    remove_own();
    return 0;
}
