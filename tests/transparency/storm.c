/*
 * Forks, execs and connects ROUNDS times each, with no retry, while another process floods them
 * with signals whose handlers do not restart calls. Prints how many of each failed.
 */
#include <errno.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PAUSE_US = 500,
    MOST_SECONDS = 1200
};

static volatile sig_atomic_t signals;

static void count_signal(int number)
{
    (void)number;
    signals++;
}

/* Both signals are ignored by default, so they do not kill a program that has just started. */
static pid_t start_flood(void)
{
    const pid_t flood = fork();
    if (flood != 0)
        return flood;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(MOST_SECONDS);
    for (unsigned turn = 0;; turn++) {
        kill(0, turn % 2 == 0 ? SIGWINCH : SIGURG);
        usleep(PAUSE_US);
    }
}

static int exec_fails(void)
{
    const pid_t child = fork();
    if (child == 0) {
        execl("/bin/true", "true", (char *)NULL);
        _exit(errno);
    }
    int status = -1;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status != 0;
}

static int connect_fails(int server, const struct sockaddr_in *address)
{
    const struct linger reset = {.l_onoff = 1};
    const int client = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(client, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
    const int failed = connect(client, (const struct sockaddr *)address, sizeof(*address)) < 0;
    close(accept(server, NULL, NULL));
    close(client);
    return failed;
}

int main(int count, char **words)
{
    const long rounds = count > 1 ? strtol(words[1], NULL, 10) : 0;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    const int server = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (bind(server, (const struct sockaddr *)&address, size) < 0 || listen(server, 128) < 0 ||
        getsockname(server, (struct sockaddr *)&address, &size) < 0)
        return 1;
    const pid_t flood = start_flood();
    sigaction(SIGWINCH, &(struct sigaction){.sa_handler = count_signal}, NULL);
    sigaction(SIGURG, &(struct sigaction){.sa_handler = count_signal}, NULL);

    long execs = 0;
    long connects = 0;
    for (long round = 0; round < rounds; round++) {
        execs += exec_fails();
        connects += connect_fails(server, &address);
    }
    kill(flood, SIGKILL);
    printf("%ld %ld %d\n", execs, connects, (int)signals);
    return 0;
}
