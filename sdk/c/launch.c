/*
 * This file starts the holder of a sandbox, as sdk/c/join/owner.h describes. Other threads of the
 * caller may fork or exec at any moment, so every descriptor closes on exec from its birth, and
 * only the holder's own copies are made to survive.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sdk/c/common.h"
#include "sdk/c/join/owner.h"

enum {
    OWN_WORDS = 8 /* of the holder's command line, at most, with the NULL at its end */
};

/* The caller may have closed a standard stream, whose number the holder needs for its own. */
static int above_streams(int descriptor)
{
    if (descriptor < 0 || descriptor > STDERR_FILENO)
        return descriptor;
    const int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close_descriptor(&descriptor);
    return moved;
}

static int open_channel(int *own, int *given)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    *own = above_streams(ends[0]);
    *given = above_streams(ends[1]);
    return *own < 0 || *given < 0 ? -1 : 0;
}

/*
 * The socket listens only once its file is unlinked. So no other process can find it, not even a
 * sandbox of the same user, and nothing is left on disk if the owner is killed.
 */
static int open_listener(struct ambit_sandbox *sandbox, int *listener)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    uint64_t number = 0;
    *listener = above_streams(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (*listener < 0 || getrandom(&number, sizeof(number), 0) < 0)
        return set_error(errno, "cannot make the sandbox's socket: %m");
    (void)snprintf(address.sun_path, sizeof(address.sun_path), "/tmp/.ambit-%016" PRIx64, number);
    if (bind(*listener, (const struct sockaddr *)&address, sizeof(address)) < 0)
        return set_error(errno, "cannot make the sandbox's socket in /tmp: %m");
    sandbox->node = above_streams(open(address.sun_path, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (unlink(address.sun_path) < 0 || sandbox->node < 0 || listen(*listener, SOMAXCONN) < 0)
        return set_error(errno, "cannot make the sandbox's socket: %m");
    if (asprintf(&sandbox->path, "/proc/thread-self/fd/%d", sandbox->node) >= 0)
        return 0;
    sandbox->path = NULL;
    return set_error(ENOMEM, "out of memory");
}

static int open_descriptors(struct ambit_sandbox *sandbox, int given[OWNER_DESCRIPTORS])
{
    given[OWNER_PIDFD] = above_streams((int)syscall(SYS_pidfd_open, sandbox->owner, 0));
    sandbox->messages = above_streams(memfd_create("ambit-messages", MFD_CLOEXEC));
    if (given[OWNER_PIDFD] < 0 || sandbox->messages < 0 ||
        fcntl(sandbox->messages, F_SETFL, O_APPEND) < 0 ||
        open_channel(&sandbox->channel, &given[OWNER_CHANNEL]) < 0 ||
        open_channel(&sandbox->planner, &given[OWNER_PLANNER]) < 0)
        return set_error(errno, "cannot prepare to launch a sandbox: %m");
    return open_listener(sandbox, &given[OWNER_LISTENER]);
}

static size_t count_of(const char *const *list)
{
    size_t count = 0;
    while (list != NULL && list[count] != NULL)
        count++;
    return count;
}

/* A program that sudo has started is root itself, and `ambit-run` must not take it for the user. */
static const char **without_sudo(const char *const *given)
{
    static const char name[] = "SUDO_UID=";
    const size_t count = count_of(given);
    const char **variables = calloc(count + 1, sizeof(*variables));
    for (size_t i = 0, kept = 0; variables != NULL && i < count; i++)
        if (strncmp(given[i], name, strlen(name)) != 0)
            variables[kept++] = given[i];
    return variables;
}

/*
 * The holder gets a session of its own and default signals, so that Ctrl-C is the owner's to
 * handle. Returns an errno, or 0.
 */
static int spawn(struct ambit_sandbox *sandbox, const char *const *words,
                 const char *const *variables, const int given[OWNER_DESCRIPTORS])
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    for (int stream = STDOUT_FILENO; error == 0 && stream <= STDERR_FILENO; stream++)
        error = posix_spawn_file_actions_adddup2(&actions, sandbox->messages, stream);
    for (size_t i = 0; error == 0 && i < OWNER_DESCRIPTORS; i++)
        error = posix_spawn_file_actions_adddup2(&actions, given[i], given[i]);
    if (error == 0)
        error = posix_spawnp(&sandbox->holder, words[0], &actions, &attributes,
                             (char *const *)words, (char *const *)variables);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static bool is_policy(const char *file)
{
    const char *dot = strrchr(file, '.');
    return dot != NULL && strcmp(dot, ".ambit") == 0;
}

/* Returns text for `free`, or NULL. */
static char *path_in(const char *directory, const char *name)
{
    char *path = NULL;
    const bool is_bare = directory == NULL;
    return asprintf(&path, "%s%s%s", is_bare ? "" : directory, is_bare ? "" : "/", name) < 0 ? NULL
                                                                                             : path;
}

static int start(struct ambit_sandbox *sandbox, const struct ambit_launch *launch,
                 const int given[OWNER_DESCRIPTORS])
{
    const char *file = launch->file;
    char owner[80];
    (void)snprintf(owner, sizeof(owner), "--owner=%d %d %d %d %u", given[0], given[1], given[2],
                   given[3], sandbox->flags);
    const size_t count = count_of(launch->options);
    char *program = path_in(launch->programs, is_policy(file) ? "ambit" : "ambit-run");
    char *path = path_in(*file == '-' ? "." : NULL, file);
    const char **variables =
        without_sudo(launch->variables != NULL ? launch->variables : (const char *const *)environ);
    const char **words = calloc(OWN_WORDS + count, sizeof(*words));
    int error = ENOMEM;
    if (program != NULL && path != NULL && variables != NULL && words != NULL) {
        const char *const own[] = {program, is_policy(file) ? "run" : NULL,
                                   path,    "--hold=owned",
                                   owner,   sandbox->flags & AMBIT_OWN_USER ? "--user=:own" : NULL};
        const char **next = words;
        for (size_t i = 0; i < sizeof(own) / sizeof(*own); i++)
            if (own[i] != NULL)
                *next++ = own[i];
        for (size_t i = 0; i < count; i++)
            *next++ = launch->options[i];
        error = spawn(sandbox, words, variables, given);
    }
    if (error != 0)
        set_error(error, "cannot start %s: %m", program == NULL ? "ambit-run" : program);
    free(program);
    free(path);
    free(variables);
    free(words);
    errno = error;
    return error == 0 ? 0 : -1;
}

int launch_holder(struct ambit_sandbox *sandbox, const struct ambit_launch *launch)
{
    int given[OWNER_DESCRIPTORS] = {-1, -1, -1, -1};
    const bool started =
        open_descriptors(sandbox, given) == 0 && start(sandbox, launch, given) == 0;
    for (size_t i = 0; i < OWNER_DESCRIPTORS; i++)
        close_descriptor(&given[i]);
    if (!started)
        return -1;
    sandbox->holder_pidfd = above_streams((int)syscall(SYS_pidfd_open, sandbox->holder, 0));
    if (sandbox->holder_pidfd >= 0)
        return 0;
    const int error = errno;
    if (error == ESRCH) /* it has failed already, and the caller reaps all its children */
        return set_ended_error(sandbox);
    kill(sandbox->holder, SIGTERM);
    shutdown(sandbox->channel, SHUT_RDWR);
    while (waitpid(sandbox->holder, NULL, 0) < 0 && errno == EINTR)
        continue;
    return set_error(error, "cannot watch the sandbox's holder: %m");
}
