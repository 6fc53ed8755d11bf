/* Scenarios about a sandbox's owner: its threads, forks and death, the hand-out, and questions. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#include "tests/e2e/libambit/scenario.h"

static void *hold_in_thread(void *unused)
{
    (void)unused;
    return hold(0);
}

/* A program that the owner starts would inherit just those that do not close on exec. */
static void check_no_descriptor_passes(void)
{
    for (int descriptor = 3; descriptor < 1024; descriptor++)
        CHECK(fcntl(descriptor, F_GETFD) != 0);
}

static void forks(void)
{
    pthread_t thread;
    void *sandbox = NULL;
    CHECK(pthread_create(&thread, NULL, hold_in_thread, NULL) == 0);
    CHECK(pthread_join(thread, &sandbox) == 0);
    struct ambit_call *call =
        start(sandbox, &(struct ambit_command){.arguments = WORDS("cat"), .flags = AMBIT_INPUT});
    CHECK(ambit_read_descriptor(call) >= 0);
    check_no_descriptor_passes();
    if (fork() == 0) {
        FAILS_WITH(ambit_start(sandbox, SCRIPT("true")) == NULL, EPERM);
        FAILS_WITH(ambit_kill(call) < 0, EPERM);
        FAILS_WITH(ambit_stop(sandbox) < 0, EPERM);
        ambit_release(call);
        CHECK(ambit_close(sandbox) == 0);
        sandbox = hold(0);
        _exit(!prints(sandbox, "echo own", "own\n") || ambit_close(sandbox) != 0);
    }
    int status = -1;
    CHECK(wait(&status) > 0 && status == 0 && ambit_write(call, "alive", 5) == 5);
    ambit_end_input(call);
    CHECK(strcmp(finish(call), "alive") == 0);
    ambit_release(call);

    /* This child keeps its copies, and must not keep the sandbox. */
    const pid_t keeper = fork();
    if (keeper == 0)
        _exit(pause());
    CHECK(ambit_close(sandbox) == 0 && kill(keeper, SIGKILL) == 0 && wait(NULL) == keeper);
}

/* The test kills this process, whose child lives on with a copy of every descriptor. */
static void killed(void)
{
    (void)hold(AMBIT_WARM);
    await_output(start(hold(0), SCRIPT("sleep 999 & echo; wait")));
    if (fork() == 0)
        _exit(read(STDIN_FILENO, &(char){0}, 1) < 0);
    CHECK(write(STDOUT_FILENO, "look\n", 5) == 5);
    pause();
}

static void executes(void)
{
    await_output(start(hold(0), SCRIPT("echo; sleep 999")));
    CHECK(execlp("sh", "sh", "-c", "echo look; read x", NULL) == 0);
}

/* It is killed at a moment of the test's choosing. */
static void churns(void)
{
    CHECK(write(STDOUT_FILENO, "look\n", 5) == 5);
    for (int turn = 0; turn < 10000; turn++) {
        struct ambit_sandbox *sandbox = hold(AMBIT_WARM);
        CHECK(ambit_hand_out(sandbox, NULL) == 0 && prints(sandbox, "sleep 999 &", ""));
        CHECK(ambit_close(sandbox) == 0);
    }
}

/* Some are closed before their set-up, some within it, and some as it ends. */
static void gives_up(void)
{
    for (int turn = 0; turn < 20; turn++) {
        struct ambit_sandbox *sandbox = ambit_hold(LAUNCH(bundle, .options = options), 0);
        CHECK(sandbox != NULL);
        usleep(500 * turn);
        CHECK(ambit_close(sandbox) >= 0);
    }
}

/* As a daemon might be. Its failures can be seen only in its status. */
static void unusual_process(void)
{
    sigset_t all;
    sigfillset(&all);
    CHECK(sigprocmask(SIG_SETMASK, &all, NULL) == 0 && signal(SIGCHLD, SIG_IGN) != SIG_ERR);
    for (int stream = 0; stream < 3; stream++)
        close(stream);
    struct ambit_sandbox *sandbox = hold(0);
    CHECK(gives(sandbox, SCRIPT("echo out; kill $$"), "out\n", AMBIT_EXITED, 128 + SIGTERM));
    FAILS_WITH(ambit_close(sandbox) < 0, ECHILD);
    CHECK(signal(SIGCHLD, SIG_DFL) != SIG_ERR);
}

/* The policy allows 1 s, with a grace. The test waits longer than that. */
static void warm_clocks(void)
{
    struct ambit_sandbox *sandbox = hold(AMBIT_WARM);
    FAILS_WITH(ambit_start(sandbox, SCRIPT("true")) == NULL, EINVAL);
    FAILS_WITH(ambit_wait(sandbox, 1200) < 0, EAGAIN);
    FAILS_WITH(ambit_hand_out(sandbox, WORDS("no key")) < 0, EINVAL);
    FAILS_WITH(ambit_hand_out(sandbox, WORDS("pool=other")) < 0, EINVAL);
    CHECK(ambit_hand_out(sandbox, WORDS("tenant=\"a\"\n")) == 0);
    FAILS_WITH(ambit_hand_out(sandbox, NULL) < 0, EALREADY);
    CHECK(ambit_wait(sandbox, PATIENCE_MS) == 124 && ambit_close(sandbox) == 124);
}

static void cpu_time(void)
{
    struct ambit_sandbox *sandbox = hold(AMBIT_WARM);
    FAILS_WITH(ambit_hand_out(sandbox, WORDS("needs=audit")) < 0, EINVAL);
    CHECK(ambit_hand_out(sandbox, NULL) == 0 && prints(sandbox, "echo in time", "in time\n"));
    struct ambit_call *call = start(sandbox, SCRIPT("while :; do :; done"));
    CHECK(finish(call) != NULL && ambit_outcome(call)->end == AMBIT_LIMIT);
    CHECK(strcmp(ambit_outcome(call)->limit, "cpu-time") == 0 && ambit_close(sandbox) == 137);
    ambit_release(call);
}

/* The test adds a file that nothing matches, and then one that a wildcard does. */
static void wildcards(void)
{
    struct ambit_sandbox *first = hold(AMBIT_WARM);
    struct ambit_sandbox *second = hold(AMBIT_WARM);
    let_test_look();
    CHECK(ambit_hand_out(first, NULL) == 0 && ambit_close(first) == 0);
    let_test_look();
    FAILS_WITH(ambit_hand_out(second, NULL) < 0, ESTALE);
    CHECK(ambit_wait(second, PATIENCE_MS) == 0);
    FAILS_WITH(ambit_hand_out(second, NULL) < 0, ESRCH);
    CHECK(ambit_close(second) == 0);
}

static void own_users(void)
{
    if (geteuid() != 0) {
        FAILS_WITH(ambit_hold(LAUNCH(bundle, .options = options, .flags = AMBIT_OWN_USER), -1) ==
                       NULL,
                   ESRCH);
        CHECK(strstr(ambit_error(), "only root") != NULL);
        return;
    }
    struct ambit_sandbox *sandboxes[] = {hold(AMBIT_OWN_USER), hold(AMBIT_OWN_USER)};
    unsigned long users[2];
    for (size_t i = 0; i < 2; i++) {
        struct ambit_call *call = start(sandboxes[i], SCRIPT("echo >> file && id -u"));
        users[i] = strtoul(finish(call), NULL, 10);
        ambit_release(call);
    }
    CHECK(users[0] > 65535 && users[1] > 65535 && users[0] != users[1]);
    CHECK(ambit_close(sandboxes[0]) == 0 && ambit_close(sandboxes[1]) == 0);
}

static enum ambit_end end_after(struct ambit_sandbox *sandbox, const char *const *words,
                                enum ambit_answer answer)
{
    uint64_t id = 0;
    struct ambit_call *call = start(sandbox, &(struct ambit_command){.arguments = words});
    char *question = ambit_question(sandbox, &id, PATIENCE_MS);
    CHECK(question != NULL && strstr(question, words[1]) != NULL);
    ambit_free(question);
    CHECK(ambit_answer(sandbox, id, answer) == 0 && finish(call) != NULL);
    CHECK(ambit_answer(sandbox, id, AMBIT_FOR_RUN) == 0); /* too late to grant anything */
    const enum ambit_end end = ambit_outcome(call)->end;
    ambit_release(call);
    return end;
}

static void questions(void)
{
    struct ambit_sandbox *sandbox = hold(AMBIT_ASK);
    FAILS_WITH(ambit_question(sandbox, &(uint64_t){0}, 0) == NULL, EAGAIN);
    CHECK(end_after(sandbox, WORDS("echo", "delicate"), AMBIT_NO) == AMBIT_REFUSED);
    CHECK(end_after(sandbox, WORDS("echo", "delicate"), AMBIT_ONCE) == AMBIT_EXITED);
    CHECK(end_after(sandbox, WORDS("echo", "delicate"), AMBIT_FOR_RUN) == AMBIT_EXITED);
    CHECK(prints(sandbox, "/bin/echo harmless", "harmless\n"));
    CHECK(gives(sandbox, &(struct ambit_command){.arguments = WORDS("echo", "delicate")},
                "delicate\n", AMBIT_EXITED, 0));
    CHECK(ambit_stop(sandbox) == 0);
    FAILS_WITH(ambit_question(sandbox, &(uint64_t){0}, -1) == NULL, ESRCH);
    CHECK(ambit_close(sandbox) == 0);
}

/* The test revokes the bundle. */
static void revoked(void)
{
    struct ambit_sandbox *sandbox = hold(0);
    CHECK(prints(sandbox, "echo yes", "yes\n"));
    let_test_look();
    FAILS_WITH(ambit_start(sandbox, SCRIPT("true")) == NULL, ECANCELED);
    CHECK(strstr(ambit_error(), "takes no new command") != NULL && ambit_close(sandbox) == 0);
}

const struct scenario owner_scenarios[] = {{"forks", forks},
                                           {"killed", killed},
                                           {"executes", executes},
                                           {"churns", churns},
                                           {"gives_up", gives_up},
                                           {"unusual_process", unusual_process},
                                           {"warm_clocks", warm_clocks},
                                           {"cpu_time", cpu_time},
                                           {"wildcards", wildcards},
                                           {"own_users", own_users},
                                           {"questions", questions},
                                           {"revoked", revoked},
                                           {NULL, NULL}};
