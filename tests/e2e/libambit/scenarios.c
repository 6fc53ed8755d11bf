/*
 * Usage: scenarios NAME PROGRAMS BUNDLE OPTION...
 *
 * Plays one scenario, and then checks that the library has left no descriptor, child or signal
 * handler behind. It prints only if a check fails, so that a word of the library's would show.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "tests/e2e/libambit/scenario.h"

const char *programs;
const char *bundle;
const char *const *options;

static _Thread_local char printed[4096];

void check_failed(const char *file, int line, const char *condition)
{
    (void)fprintf(stderr, "%s:%d: %s\nerrno: %m\nerror: %s\noutput: %s\n", file, line, condition,
                  ambit_error(), printed);
    _exit(1);
}

struct ambit_sandbox *hold(unsigned flags)
{
    struct ambit_sandbox *sandbox =
        ambit_hold(LAUNCH(bundle, .options = options, .flags = flags), PATIENCE_MS);
    CHECK(sandbox != NULL);
    return sandbox;
}

struct ambit_call *start(struct ambit_sandbox *sandbox, const struct ambit_command *command)
{
    struct ambit_call *call = ambit_start(sandbox, command);
    CHECK(call != NULL);
    return call;
}

const char *finish(struct ambit_call *call)
{
    char bytes[1024];
    int stream = 0;
    ssize_t size = 0;
    *printed = '\0';
    while ((size = ambit_read(call, &stream, bytes, sizeof(bytes), PATIENCE_MS)) > 0) {
        const size_t used = strlen(printed);
        (void)snprintf(printed + used, sizeof(printed) - used, "%.*s", (int)size, bytes);
    }
    CHECK(size == 0);
    return printed;
}

void await_output(struct ambit_call *call)
{
    char bytes[64];
    int stream = 0;
    CHECK(ambit_read(call, &stream, bytes, sizeof(bytes), PATIENCE_MS) > 0);
}

bool gives(struct ambit_sandbox *sandbox, const struct ambit_command *command, const char *text,
           enum ambit_end end, int status)
{
    struct ambit_call *call = start(sandbox, command);
    const bool printed_it = strcmp(finish(call), text) == 0;
    const struct ambit_outcome outcome = *ambit_outcome(call);
    if (outcome.end != end || outcome.status != status)
        (void)fprintf(stderr, "end %d, status %d: %s\n", outcome.end, outcome.status,
                      outcome.message);
    ambit_release(call);
    return printed_it && outcome.end == end && outcome.status == status;
}

bool prints(struct ambit_sandbox *sandbox, const char *script, const char *text)
{
    return gives(sandbox, SCRIPT(script), text, AMBIT_EXITED, 0);
}

void let_test_look(void)
{
    char answer = 0;
    CHECK(write(STDOUT_FILENO, "look\n", 5) == 5 && read(STDIN_FILENO, &answer, 1) == 1);
}

static int count_descriptors(void)
{
    int count = 0;
    for (int descriptor = 3; descriptor < 1024; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

int main(int argc, char **argv)
{
    CHECK(argc >= 4);
    programs = argv[2];
    bundle = argv[3];
    options = (const char *const *)argv + 4;
    const struct scenario *const lists[] = {call_scenarios, owner_scenarios};
    const struct scenario *chosen = NULL;
    for (size_t i = 0; i < 2; i++)
        for (const struct scenario *each = lists[i]; each->name != NULL; each++)
            chosen = strcmp(each->name, argv[1]) == 0 ? each : chosen;
    CHECK(chosen != NULL);

    const int descriptors = count_descriptors();
    chosen->play();
    CHECK(count_descriptors() == descriptors);
    CHECK(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
    for (int number = 1; number <= SIGSYS; number++) {
        struct sigaction action;
        CHECK(sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    }
    return 0;
}
