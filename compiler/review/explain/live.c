/* This file launches `ambit-run --probe` with one question, and interprets what it reports. */
#include "compiler/review/explain/live.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compiler/review/explain/live_question.h"
#include "enforcer/lib/formats/probe_status.h"
#include "enforcer/lib/host/errno_name.h"

/* Off the terminal, so that the launch neither takes it over nor reads from it. */
static _Noreturn void become_launch(text_list words, const char *variable)
{
    const int nowhere = must(open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null");
    must(dup2(nowhere, STDIN_FILENO), "close the probe's input");
    must(dup2(nowhere, STDOUT_FILENO), "close the probe's output");
    if (variable != NULL)
        must(putenv((char *)variable), "set a variable");
    execv("/proc/self/exe", (char *const *)words.items);
    fail("cannot start the probe: %m");
}

/* It goes through `ambit run`, and so gets the very sandbox that a command would. */
static int launch_probe(struct arena *arena, text_list launch, const struct question *question)
{
    const char *start[] = {"ambit", "run"};
    const char *middle[] = {"--quiet", "--probe", "--"};
    const text_list parts[] = {
        {start, COUNT_OF(start)}, launch, {middle, COUNT_OF(middle)}, question->words};
    text_list words = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        FOR_EACH(word, parts[i])
            *APPEND(arena, words) = *word;
    *APPEND(arena, words) = NULL;

    (void)fflush(stdout);
    const pid_t child = must(fork(), "start the probe");
    if (child == 0) {
        fail_as("ambit", STATUS_FAILURE);
        become_launch(words, question->variable);
    }
    int status = 0;
    must(waitpid(child, &status, 0), "wait for the probe");
    return WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_FAILURE;
}

static struct live_result interpret(const struct request *request, int status)
{
    if (status == PROBE_ALLOWED || (status == PROBE_STARTED && request->kind == REQUEST_RUN))
        return (struct live_result){.verdict = VERDICT_ALLOW, .detail = ""};
    if (status == PROBE_UNDECIDED)
        return (struct live_result){.verdict = VERDICT_UNKNOWN,
                                    .detail = "no harmless probe tells"};
    if (status > PROBE_UNDECIDED)
        return (struct live_result){.verdict = VERDICT_UNKNOWN, .detail = "", .broken = true};

    const char *detail = errno_name(status);
    if (status == PROBE_OTHER_FILE)
        detail = request->kind == REQUEST_SCRATCH ? "the host's file" : "not the host's file";
    else if (status == PROBE_NO_NAME)
        detail = "the name does not resolve";
    else if (request->kind == REQUEST_ENV)
        detail = "not passed";
    return (struct live_result){.verdict = VERDICT_DENY, .detail = detail != NULL ? detail : ""};
}

struct live_result live_ask(const struct answer *answer, text_list launch)
{
    struct arena *arena = answer->host_view->arena;
    const struct question question = question_for(answer);
    if (question.obstacle != NULL)
        return (struct live_result){.verdict = VERDICT_UNKNOWN, .detail = question.obstacle};

    struct live_result result = interpret(answer->request, launch_probe(arena, launch, &question));
    if (result.verdict == VERDICT_DENY && question.only_confirms)
        return (struct live_result){.verdict = VERDICT_UNKNOWN,
                                    .detail = "it depends on the arguments"};
    if (question.instead != NULL)
        result.detail = arena_format(arena, "%s%sasked about %s", result.detail,
                                     *result.detail != '\0' ? ", " : "", question.instead);
    return result;
}
