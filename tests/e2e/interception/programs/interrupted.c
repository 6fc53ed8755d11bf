/*
 * Blocks in the system call that the first argument names, while a child sends signals that this
 * process ignores, and prints the call's result. With a second argument the child sends SIGUSR1,
 * which has a handler, once the ignored signals are sent. The child then makes the call finish.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SIZE = 4 << 20
};

static char bytes[SIZE];
static int ends[2];
static int semaphore;

/* The ignored signal is blocked here, so it arrives as the handler returns to the call's end. */
static void on_signal(int number)
{
    (void)number;
    (void)raise(SIGCHLD);
}

static void await_sleep(pid_t process)
{
    char path[64];
    char state = 'R';
    (void)snprintf(path, sizeof(path), "/proc/%d/stat", process);
    for (int tries = 0; state != 'S' && tries < 20000; tries++) {
        char line[256] = "";
        usleep(1000);
        FILE *file = fopen(path, "r");
        if (file == NULL || fgets(line, sizeof(line), file) == NULL)
            exit(2);
        (void)fclose(file);
        state = strrchr(line, ')')[2];
    }
}

static int drain(void)
{
    static char got[SIZE];
    ssize_t size = 0;
    for (ssize_t part; (part = read(ends[1], got + size, (size_t)(SIZE - size))) > 0;)
        size += part;
    return memcmp(got, bytes, (size_t)size) != 0;
}

static int disturb(pid_t parent, int handled)
{
    static const int ignored[] = {SIGCHLD, SIGWINCH, SIGHUP, SIGCONT, SIGURG};
    close(ends[0]);
    for (size_t i = 0; i < sizeof(ignored) / sizeof(*ignored); i++) {
        await_sleep(parent);
        kill(parent, ignored[i]);
    }
    await_sleep(parent);
    if (handled) {
        kill(parent, SIGUSR1);
        await_sleep(parent);
    }
    kill(parent, SIGUSR2);
    semop(semaphore, &(struct sembuf){.sem_op = 1}, 1);
    (void)send(ends[1], "x", 1, MSG_NOSIGNAL);
    return drain();
}

static long call(const char *name, const sigset_t *awaited)
{
    struct epoll_event event = {.events = EPOLLIN};
    struct iovec pieces[] = {{bytes, 10}, {bytes + 10, SIZE / 2}, {bytes + 10 + SIZE / 2, 100}};
    const struct timeval long_wait = {.tv_sec = 50};
    char byte = 0;
    const int poller = epoll_create1(0);
    epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event);
    if (strcmp(name, "epoll_wait") == 0)
        return epoll_wait(poller, &event, 1, -1);
    if (strcmp(name, "timed_epoll_wait") == 0)
        return epoll_wait(poller, &event, 1, 50000);
    if (strcmp(name, "epoll_pwait") == 0)
        return epoll_pwait(poller, &event, 1, -1, awaited);
    if (strcmp(name, "sigwaitinfo") == 0)
        return sigwaitinfo(awaited, NULL);
    if (strcmp(name, "semop") == 0)
        return semop(semaphore, &(struct sembuf){.sem_op = -1}, 1);
    if (strcmp(name, "write") == 0)
        return write(ends[0], bytes, SIZE);
    if (strcmp(name, "send") == 0)
        return send(ends[0], bytes, SIZE, MSG_NOSIGNAL);
    if (strcmp(name, "writev") == 0)
        return writev(ends[0], pieces, 3);
    if (strcmp(name, "sendmsg") == 0)
        return sendmsg(ends[0], &(struct msghdr){.msg_iov = pieces, .msg_iovlen = 3}, 0);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &long_wait, sizeof(long_wait));
    return recv(ends[0], &byte, 1, 0);
}

int main(int count, char **words)
{
    sigset_t awaited;
    sigset_t after;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGUSR2);
    sigprocmask(SIG_SETMASK, &awaited, NULL);
    (void)signal(SIGHUP, SIG_IGN);
    struct sigaction handler = {.sa_handler = on_signal};
    sigfillset(&handler.sa_mask);
    if (count > 2)
        sigaction(SIGUSR1, &handler, NULL);
    for (size_t i = 0; i < SIZE; i++)
        bytes[i] = (char)(i % 251);
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    semaphore = semget(IPC_PRIVATE, 1, 0600);
    const pid_t child = fork();
    if (child == 0)
        return disturb(getppid(), count > 2);

    const long result = call(words[1], &awaited);
    printf("%ld %s", result, result < 0 ? strerrorname_np(errno) : "");
    sigprocmask(SIG_SETMASK, NULL, &after);
    shutdown(ends[0], SHUT_WR);
    int status = 0;
    waitpid(child, &status, 0);
    semctl(semaphore, 0, IPC_RMID);
    printf(" child %d blocked %d\n", status, sigismember(&after, SIGCHLD));
    return 0;
}
