/*
 * This file is the service that makes the socket of a held sandbox, and removes it when its channel
 * closes. It has the caller's rights and a session of its own, so that it outlives a supervisor
 * that is killed.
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

enum {
    LOCK_TRIES = 200,
    LOCK_PAUSE_US = 5000
};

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
 * Any user can lock a shared directory, so it is not waited for for long.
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

static void remove_own(const char *name, int node, const char *path)
{
    CLOSING const int lock = lock_directory();
    (void)lock;
    struct stat own;
    struct stat present;
    if (fstat(node, &own) == 0 && lstat(name, &present) == 0 && own.st_dev == present.st_dev &&
        own.st_ino == present.st_ino && unlink(name) < 0)
        notice("cannot remove the socket %s: %m", path);
}

int hold_serve(struct launch *launch, int channel)
{
    const char *path = launch->options.hold;
    must(setsid(), "start a session");
    const struct sockaddr_un address = enter_directory(path);
    const struct file_rules rules = service_files(SERVICE_HOLD);
    file_rules_allow(&rules, ".",
                     RIGHT_READ_DIR | RIGHT_MAKE_SOCK | RIGHT_RESOLVE_UNIX | RIGHT_REMOVE_FILE);
    service_confine_files(SERVICE_HOLD, &rules);
    service_confine_calls(SERVICE_HOLD, 0);
    int node = -1;
    const int listener = listen_at(&address, path, &node);
    service_fill_slot(channel, SLOT_HOLD_SOCKET, listener);
    close(listener);
    channel_send(channel, MESSAGE_READY, 0, -1);
    const bool waited = poll(&(struct pollfd){channel, POLLIN, 0}, 1, -1) > 0;
    if (!waited)
        notice("cannot wait for the hold to end: %m");
    remove_own(address.sun_path, node, path);
    return waited ? 0 : STATUS_FAILURE;
}
