/* Scenarios about calls: their streams, their ends, and many at once. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

#include "tests/e2e/libambit/scenario.h"

enum {
    LARGE = 1 << 20,
    THREADS = 16,
    CALLS_A_THREAD = 10
};

static void echo_large_input(struct ambit_sandbox *sandbox)
{
    static char input[LARGE];
    static char kept[LARGE];
    char error[4];
    for (size_t i = 0; i < LARGE; i++)
        input[i] = (char)(i % 251);
    struct ambit_buffer output = {kept, sizeof(kept), 0};
    struct ambit_buffer errors = {error, sizeof(error), 0};
    struct ambit_call *call = ambit_run(sandbox, SCRIPT("cat; echo too long >&2; exit 3"), input,
                                        LARGE, &output, &errors);
    CHECK(call != NULL && ambit_outcome(call)->status == 3);
    CHECK(output.size == LARGE && memcmp(input, kept, LARGE) == 0);
    CHECK(errors.size == strlen("too long\n") && memcmp(error, "too ", 4) == 0);
    ambit_release(call);
    call = ambit_run(sandbox, SCRIPT("exit 0"), input, LARGE, NULL, NULL); /* with no SIGPIPE */
    CHECK(call != NULL && ambit_outcome(call)->status == 0);
    ambit_release(call);
}

/* This holds under every isolation, and on an image. */
static void streams(void)
{
    struct ambit_sandbox *sandbox = hold(AMBIT_WARM);
    CHECK(ambit_hand_out(sandbox, NULL) == 0);
    CHECK(prints(sandbox, "cat; mkdir /tmp/d; echo kept > /tmp/d/file", ""));
    struct ambit_command command = {
        .arguments = WORDS("sh", "-c", "cat file; echo $A $USER >&2; echo $TMPDIR"),
        .variables = WORDS("A=1", "USER=a=b", "A=2"),
        .directory = "/tmp/d",
        .flags = AMBIT_MERGE_OUTPUT};
    CHECK(gives(sandbox, &command, "kept\n2 a=b\n/tmp\n", AMBIT_EXITED, 0));
    CHECK(prints(sandbox, "echo ${A-unset}", "unset\n"));
    echo_large_input(sandbox);
    command = (struct ambit_command){.arguments = WORDS("sleep", "999")};
    struct ambit_call *call = start(sandbox, &command);
    CHECK(ambit_kill(call) == 0 && *finish(call) == '\0');
    CHECK(ambit_outcome(call)->end == AMBIT_KILLED && !ambit_outcome(call)->sandbox_ended);
    ambit_release(call);
    CHECK(prints(sandbox, "cat /tmp/d/file", "kept\n"));
    CHECK(ambit_close(sandbox) == 0);
}

/* Exactly one read follows each wake, so a descriptor that misses any work makes this hang. */
static const struct ambit_outcome *finish_in_event_loop(struct ambit_call *call)
{
    while (ambit_outcome(call) == NULL) {
        char byte = 0;
        int stream = 0;
        CHECK(poll(&(struct pollfd){ambit_read_descriptor(call), POLLIN, 0}, 1, PATIENCE_MS) == 1);
        CHECK(ambit_read(call, &stream, &byte, 1, 0) >= 0 || errno == EAGAIN);
    }
    return ambit_outcome(call);
}

static void background(void)
{
    struct ambit_sandbox *sandbox = hold(0);
    struct ambit_call *call =
        start(sandbox, SCRIPT("mkfifo /tmp/go /tmp/done; echo some output\n"
                              "(read x < /tmp/go; seq 100000 && echo wrote > /tmp/done) &"));
    CHECK(finish_in_event_loop(call)->status == 0);
    ambit_release(call);
    CHECK(prints(sandbox, "echo > /tmp/go; cat /tmp/done", "wrote\n"));

    /* On a busy machine the time can also run out before the command has started. */
    struct ambit_command command = {.arguments = WORDS("sleep", "999"), .timeout_ms = 50};
    while ((call = ambit_start(sandbox, &command)) == NULL)
        CHECK(errno == ETIMEDOUT && (command.timeout_ms *= 2) < PATIENCE_MS);
    CHECK(finish_in_event_loop(call)->end == AMBIT_TIMED_OUT);
    ambit_release(call);
    CHECK(ambit_close(sandbox) == 0);
}

/* The children leave the process group, and one of them is a thread's. All share one lock. */
static void killing(void)
{
    static const char family[] =
        "import fcntl, subprocess, threading, time\n"
        "fcntl.flock(lock := open('/tmp/lock', 'w'), fcntl.LOCK_EX)\n"
        "def spawn():\n"
        "    subprocess.Popen(['sleep', '999'], stdout=lock, start_new_session=True)\n"
        "spawn()\n"
        "def work(): spawn(); print('ready', flush=True); time.sleep(999)\n"
        "threading.Thread(target=work).start()\n";
    static const char waiter[] =
        "import fcntl; fcntl.flock(open('/tmp/lock', 'w'), fcntl.LOCK_EX); print('all gone')";
    struct ambit_sandbox *sandbox = hold(0);
    CHECK(prints(sandbox, "cat /dev/stdin; echo anew > /dev/stderr", "anew\n"));
    for (int releases = 0; releases < 2; releases++) {
        struct ambit_call *call =
            start(sandbox, &(struct ambit_command){.arguments = WORDS("python3", "-c", family)});
        await_output(call);
        struct ambit_call *other =
            start(sandbox, &(struct ambit_command){.arguments = WORDS("python3", "-c", waiter)});
        CHECK(releases || (ambit_kill(call) == 0 && finish(call) != NULL &&
                           ambit_outcome(call)->end == AMBIT_KILLED));
        ambit_release(call);
        CHECK(strcmp(finish(other), "all gone\n") == 0);
        ambit_release(other);
    }
    for (int turn = 0; turn < 50; turn++) { /* some of these come before the exec */
        struct ambit_call *call = start(sandbox, SCRIPT("sleep 999"));
        CHECK(ambit_kill(call) == 0 && finish_in_event_loop(call)->end == AMBIT_KILLED);
        CHECK(!ambit_outcome(call)->sandbox_ended);
        ambit_release(call);
    }
    struct ambit_call *call = start(sandbox, SCRIPT("echo ready; exec sleep 999"));
    await_output(call);
    CHECK(ambit_signal(call, SIGTERM) == 0 && finish(call) != NULL);
    CHECK(ambit_outcome(call)->end == AMBIT_EXITED && ambit_outcome(call)->status == 128 + SIGTERM);
    ambit_release(call);

    call = start(sandbox, SCRIPT("echo ready; exec sleep 999"));
    await_output(call);
    CHECK(ambit_close(sandbox) == 0 && finish(call) != NULL);
    CHECK(ambit_outcome(call)->end == AMBIT_ENDED && ambit_outcome(call)->sandbox_ended);
    ambit_release(call);
}

static bool lacks_only(const struct ambit_outcome *outcome, const char *rule)
{
    return outcome->refusal_count == 1 && outcome->refusals[0].rule != NULL &&
           strcmp(outcome->refusals[0].rule, rule) == 0;
}

static void refusals(void)
{
    struct ambit_sandbox *sandbox = hold(0);
    CHECK(gives(sandbox, SCRIPT("exit 126"), "", AMBIT_EXITED, 126));
    struct ambit_call *call = ambit_run(
        sandbox, &(struct ambit_command){.arguments = WORDS("perl")}, NULL, 0, NULL, NULL);
    CHECK(call != NULL && ambit_outcome(call)->end == AMBIT_REFUSED);
    CHECK(lacks_only(ambit_outcome(call), "run perl"));
    ambit_release(call);

    call = ambit_run(sandbox, SCRIPT("curl http://new.test; true"), NULL, 0, NULL, NULL);
    CHECK(call != NULL && ambit_outcome(call)->end == AMBIT_EXITED);
    CHECK(lacks_only(ambit_outcome(call), "connect new.test"));
    ambit_release(call);

    call = ambit_run(sandbox, SCRIPT("rm -r /tmp/x"), NULL, 0, NULL, NULL);
    CHECK(call != NULL && ambit_outcome(call)->end == AMBIT_REFUSED);
    CHECK(ambit_outcome(call)->refusals[0].rule == NULL);
    CHECK(strstr(ambit_outcome(call)->refusals[0].text, "guard rm deny -r") != NULL);
    ambit_release(call);

    struct ambit_command command = *SCRIPT("while read x; do $x 2>&-; echo; done");
    command.flags = AMBIT_INPUT;
    call = start(sandbox, &command);
    for (int turn = 0; turn < 4; turn++) {
        CHECK(ambit_write(call, turn % 2 == 0 ? "perl\n" : "true\n", 5) == 5);
        await_output(call);
        const struct ambit_outcome *so_far = ambit_explain(call);
        CHECK(turn % 2 == 0 ? lacks_only(so_far, "run perl") : so_far->refusal_count == 0);
    }
    ambit_end_input(call);
    CHECK(finish(call) != NULL && ambit_outcome(call)->refusal_count == 0);
    ambit_release(call);
    CHECK(ambit_close(sandbox) == 0);
}

static void output_limit(void)
{
    struct ambit_sandbox *sandbox = hold(0);
    struct ambit_buffer output = {0};
    CHECK(prints(sandbox, "echo 123", "123\n"));
    struct ambit_call *call = ambit_run(sandbox, SCRIPT("yes"), NULL, 0, &output, NULL);
    CHECK(call != NULL && output.size == (100 << 10) - 4);
    const struct ambit_outcome *outcome = ambit_outcome(call);
    CHECK(outcome->end == AMBIT_LIMIT && outcome->sandbox_ended && outcome->status == 137);
    CHECK(strcmp(outcome->limit, "output") == 0);
    ambit_release(call);
    FAILS_WITH(ambit_start(sandbox, SCRIPT("true")) == NULL, ESRCH);
    CHECK(strstr(ambit_error(), "limit output") != NULL && ambit_close(sandbox) == 137);
}

/* In the second script no process is as large as init. */
static void kill_largest(void)
{
    static const char *const greedy[] = {"tail /dev/zero", "exec 4>/tmp/big; rm /tmp/big\n"
                                                           "exec cat /dev/zero >&4"};
    struct ambit_sandbox *sandbox = hold(0);
    CHECK(prints(sandbox, "echo kept > /tmp/file", ""));
    for (size_t i = 0; i < 2; i++) {
        struct ambit_call *call = ambit_run(sandbox, SCRIPT(greedy[i]), NULL, 0, NULL, NULL);
        CHECK(call != NULL);
        const struct ambit_outcome *outcome = ambit_outcome(call);
        CHECK(outcome->end == AMBIT_LIMIT && strcmp(outcome->limit, "memory") == 0);
        CHECK(!outcome->sandbox_ended);
        ambit_release(call);
        CHECK(prints(sandbox, "cat /tmp/file", "kept\n"));
    }
    CHECK(ambit_close(sandbox) == 0);
}

static void *call_often(void *shared)
{
    struct ambit_sandbox *own = hold(0);
    for (int i = 0; i < CALLS_A_THREAD; i++) {
        char text[32];
        (void)snprintf(text, sizeof(text), "%d %d", gettid(), i);
        const struct ambit_command command = {.arguments = WORDS("printf", "%s", text)};
        CHECK(gives(i % 5 == 0 ? own : shared, &command, text, AMBIT_EXITED, 0));
    }
    CHECK(ambit_close(own) == 0);
    return NULL;
}

static void threads(void)
{
    struct ambit_sandbox *sandbox = hold(0);
    pthread_t started[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&started[i], NULL, call_often, sandbox) == 0);
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_join(started[i], NULL) == 0);
    CHECK(ambit_close(sandbox) == 0);
}

static void stalled_launch(void)
{
    FAILS_WITH(ambit_hold(LAUNCH("fifo"), 50) == NULL, ETIMEDOUT);
    struct ambit_sandbox *sandbox = ambit_hold(LAUNCH("fifo"), 0);
    CHECK(sandbox != NULL);
    FAILS_WITH(ambit_ready(sandbox, 20) < 0, EAGAIN);
    FAILS_WITH(ambit_start(sandbox, SCRIPT("true")) == NULL, EINVAL);
    CHECK(ambit_close(sandbox) == 128 + SIGTERM);
}

static void bad_launches(void)
{
    FAILS_WITH(ambit_hold(NULL, -1) == NULL, EINVAL);
    FAILS_WITH(ambit_hold(LAUNCH(NULL), -1) == NULL, EINVAL);
    FAILS_WITH(ambit_hold(LAUNCH(bundle, .flags = 1U << 20), -1) == NULL, EINVAL);
    const struct ambit_launch elsewhere = {.file = bundle, .programs = "/missing"};
    FAILS_WITH(ambit_hold(&elsewhere, -1) == NULL, ENOENT);
    FAILS_WITH(ambit_hold(LAUNCH("--version"), -1) == NULL, ESRCH);
    CHECK(strstr(ambit_error(), "./--version") != NULL);
    FAILS_WITH(ambit_hold(LAUNCH("missing.ambit"), -1) == NULL, ESRCH);
    CHECK(strstr(ambit_error(), "missing.ambit") != NULL);
    FAILS_WITH(ambit_hold(LAUNCH(bundle, .options = WORDS("--bogus")), -1) == NULL, ESRCH);
    CHECK(strstr(ambit_error(), "unknown option --bogus") != NULL);
    FAILS_WITH(ambit_hold(LAUNCH(bundle, .options = WORDS("--", "true")), -1) == NULL, ESRCH);
    stalled_launch();
    FAILS_WITH(ambit_attach("missing") == NULL, ENOENT);
}

static void bad_input(void)
{
    static char huge[9 << 20];
    bad_launches();
    struct ambit_sandbox *sandbox = hold(0);
    const struct ambit_command malformed[] = {
        {0},
        {.arguments = (const char *[]){NULL}},
        {.arguments = WORDS("true"), .variables = WORDS("NAME")},
        {.arguments = WORDS("true"), .variables = WORDS("=value")},
        {.arguments = WORDS("true"), .flags = 1U << 20}};
    for (size_t i = 0; i < sizeof(malformed) / sizeof(*malformed); i++)
        FAILS_WITH(ambit_start(sandbox, &malformed[i]) == NULL, EINVAL);
    FAILS_WITH(ambit_start(NULL, SCRIPT("true")) == NULL, EINVAL);
    FAILS_WITH(ambit_run(sandbox, SCRIPT("true"), NULL, 1, NULL, NULL) == NULL, EINVAL);
    memset(huge, 'x', sizeof(huge) - 1);
    FAILS_WITH(ambit_start(sandbox, SCRIPT(huge)) == NULL, E2BIG);
    struct ambit_command command = {.arguments = WORDS("pwd"), .directory = "/missing\n\033"};
    FAILS_WITH(ambit_start(sandbox, &command) == NULL, ECANCELED);
    CHECK(strstr(ambit_error(), "cannot enter /missing") && !strpbrk(ambit_error(), "\n\033"));
    command.directory = "../../../../../../../../../../tmp";
    CHECK(gives(sandbox, &command, "/tmp\n", AMBIT_EXITED, 0));
    FAILS_WITH(ambit_hand_out(sandbox, NULL) < 0, EALREADY);
    FAILS_WITH(ambit_question(sandbox, &(uint64_t){0}, 0) == NULL, EINVAL);
    FAILS_WITH(ambit_wait(sandbox, 0) < 0, EAGAIN);

    struct ambit_call *call = start(sandbox, SCRIPT("true"));
    FAILS_WITH(ambit_write(call, "x", 1) < 0, EPIPE);
    FAILS_WITH(ambit_signal(call, -1) < 0, EINVAL);
    FAILS_WITH(ambit_read(call, &(int){0}, huge, 0, -1) < 0, EINVAL);
    CHECK(ambit_outcome(call) == NULL && *finish(call) == '\0' && *finish(call) == '\0');
    CHECK(ambit_kill(call) == 0 && ambit_outcome(call)->end == AMBIT_EXITED);
    ambit_release(call);
    ambit_release(NULL);
    CHECK(ambit_close(sandbox) == 0 && ambit_close(NULL) == 0);
}

/* The limit rises by one until the call works, so each descriptor that it needs fails in turn. */
static void few_descriptors(void)
{
    struct ambit_sandbox *sandbox = hold(0);
    struct rlimit usual;
    CHECK(getrlimit(RLIMIT_NOFILE, &usual) == 0);
    struct ambit_call *call = NULL;
    for (rlim_t most = 3; call == NULL; most++) {
        CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, usual.rlim_max}) == 0);
        call = ambit_start(sandbox, SCRIPT("echo room"));
        CHECK(call != NULL || errno == EMFILE);
    }
    CHECK(strcmp(finish(call), "room\n") == 0 && setrlimit(RLIMIT_NOFILE, &usual) == 0);
    ambit_release(call);
    CHECK(ambit_close(sandbox) == 0);
}

static void attached(void)
{
    struct ambit_sandbox *sandbox = ambit_attach(bundle);
    CHECK(sandbox != NULL && prints(sandbox, "echo joined | tee /tmp/file", "joined\n"));
    FAILS_WITH(ambit_stop(sandbox) < 0, EINVAL);
    CHECK(ambit_close(sandbox) == 0);
}

const struct scenario call_scenarios[] = {{"streams", streams},
                                          {"background", background},
                                          {"killing", killing},
                                          {"refusals", refusals},
                                          {"output_limit", output_limit},
                                          {"kill_largest", kill_largest},
                                          {"threads", threads},
                                          {"bad_input", bad_input},
                                          {"few_descriptors", few_descriptors},
                                          {"attached", attached},
                                          {NULL, NULL}};
