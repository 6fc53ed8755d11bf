/*
 * Usage: library_loop PROGRAMS BUNDLE
 *
 * Holds a sandbox. For each line of input, `library N` or `bare N`, it runs /bin/true N times in a
 * row that way, and prints the mean in milliseconds. Both ways collect two outputs through pipes.
 */
#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "sdk/c/ambit.h"

static const char *const words[] = {"/bin/true", NULL};

static void run_bare(void)
{
    int pipes[2][2];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 2; i++)
        if (pipe2(pipes[i], O_CLOEXEC) < 0 ||
            posix_spawn_file_actions_adddup2(&actions, pipes[i][1], i + 1) != 0)
            err(1, "pipe");
    pid_t child = 0;
    if (posix_spawn(&child, words[0], &actions, NULL, (char *const *)words, environ) != 0)
        errx(1, "cannot start %s", words[0]);
    posix_spawn_file_actions_destroy(&actions);
    for (int i = 0; i < 2; i++) {
        close(pipes[i][1]);
        while (read(pipes[i][0], &(char){0}, 1) > 0)
            continue;
        close(pipes[i][0]);
    }
    int status = -1;
    if (waitpid(child, &status, 0) != child || status != 0)
        errx(1, "%s failed", words[0]);
}

static void run_in(struct ambit_sandbox *sandbox)
{
    struct ambit_call *call =
        ambit_run(sandbox, &(struct ambit_command){.arguments = words}, NULL, 0, NULL, NULL);
    if (call == NULL || ambit_outcome(call)->status != 0)
        errx(1, "%s failed: %s", words[0], ambit_error());
    ambit_release(call);
}

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: library_loop PROGRAMS BUNDLE");
    struct ambit_sandbox *sandbox =
        ambit_hold(&(struct ambit_launch){.file = argv[2], .programs = argv[1]}, -1);
    if (sandbox == NULL)
        errx(1, "cannot hold a sandbox: %s", ambit_error());
    for (char line[64]; fgets(line, sizeof(line), stdin) != NULL;) {
        const long count = strtol(line + strcspn(line, " "), NULL, 10);
        const double began = now_ms();
        for (long i = 0; i < count; i++)
            if (*line == 'b')
                run_bare();
            else
                run_in(sandbox);
        printf("%f\n", (now_ms() - began) / (double)count);
        (void)fflush(stdout);
    }
    return ambit_close(sandbox);
}
