/*
 * This file shows the questions of `ambit approve`, and reads the answers.
 *
 * The workload chooses when a question comes and goes. So an answer always names the question that
 * was shown, the next is never shown while a line is being typed, and what was typed before a
 * question appeared is thrown away.
 */
#include "compiler/tools/runs/approve.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "compiler/base/text.h"
#include "compiler/tools/runs/status_print.h"

enum {
    POLL_MS = 200
};

/* It is read a byte at a time, so that `poll` tells the truth. */
struct input {
    bool is_terminal;
    bool has_ended;
    bool has_line;
    size_t length;
    char line[32];
};

static void read_input(struct input *input)
{
    for (int wait = POLL_MS; !input->has_line && !input->has_ended; wait = 0) {
        char byte = 0;
        if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, wait) <= 0)
            return;
        input->has_ended = read(STDIN_FILENO, &byte, 1) != 1;
        input->has_line = byte == '\n' || (input->has_ended && input->length > 0);
        if ((unsigned char)byte > ' ' && input->length + 1 < sizeof(input->line))
            input->line[input->length++] = byte;
    }
}

static void drop_line(struct input *input)
{
    *input = (struct input){.is_terminal = input->is_terminal, .has_ended = input->has_ended};
}

/* RUN_STATUS if the line is no answer. A file of answers may start with a byte order mark. */
static enum run_request_kind answer_in(const char *line)
{
    static const struct {
        const char *word;
        enum run_request_kind answer;
    } answers[] = {{"once", RUN_ANSWER_ONCE}, {"run", RUN_ANSWER_FOR_RUN}, {"no", RUN_ANSWER_NO}};
    line += has_prefix(line, "\uFEFF") ? strlen("\uFEFF") : 0;
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        if (strcasecmp(line, answers[i].word) == 0 ||
            (strlen(line) == 1 && strncasecmp(line, answers[i].word, 1) == 0))
            return answers[i].answer;
    return RUN_STATUS;
}

static uint64_t id_of(const json_t *question)
{
    return (uint64_t)json_integer_value(json_object_get(question, "id"));
}

static const json_t *find_question(const json_t *status, uint64_t id)
{
    const json_t *questions = json_object_get(status, "questions");
    for (size_t i = 0; i < json_array_size(questions); i++)
        if (id == 0 || id_of(json_array_get(questions, i)) == id)
            return json_array_get(questions, i);
    return NULL;
}

static void show(const json_t *status, const json_t *question)
{
    struct arena arena = {0};
    print_question(&arena, value_of(&arena, status), value_of(&arena, question), stdout);
    arena_free(&arena);
}

static void say_outcome(const json_t *question, enum run_request_kind answer)
{
    struct arena arena = {0};
    const char *rule = shown(&arena, text_in(value_of(&arena, question),
                                             answer == RUN_ANSWER_NO ? "deny_rule" : "allow_rule"));
    if (answer == RUN_ANSWER_NO)
        (void)puts("Refused.");
    else
        (void)puts(answer == RUN_ANSWER_ONCE ? "Allowed once." : "Allowed for this run.");
    if (*rule != '\0')
        (void)printf("To %s it for good, add this rule to the policy:\n  %s\n",
                     answer == RUN_ANSWER_NO ? "refuse" : "allow", rule);
    arena_free(&arena);
}

static bool send_answer(struct running *run, const json_t *question, enum run_request_kind answer)
{
    const enum response response =
        running_request(run, (struct run_request){answer, id_of(question)});
    if (response == RESPONSE_DONE)
        say_outcome(question, answer);
    else if (response == RESPONSE_SILENT)
        (void)puts("The run is not responding. It will take the answer if it goes on in time.");
    else
        (void)puts("That question no longer waits, so the answer changed nothing.");
    return response == RESPONSE_DONE;
}

bool approve_one(struct running *run, uint64_t id, enum run_request_kind answer)
{
    json_t *status = NULL;
    const enum response response = running_status(run, &status);
    const json_t *question = find_question(status, id);
    if (question != NULL)
        show(status, question);
    else if (response == RESPONSE_SILENT)
        (void)puts("The run is not responding: it is suspended, starting or ending.");
    else
        (void)puts(id == 0 ? "No question waits." : "No question with that id waits.");
    const bool answered = question != NULL && send_answer(run, question, answer);
    json_decref(status);
    return answered;
}

static bool still_waits(struct running *run, const json_t *question)
{
    json_t *status = NULL;
    const bool waits = running_status(run, &status) == RESPONSE_SILENT ||
                       find_question(status, id_of(question)) != NULL;
    json_decref(status);
    return waits;
}

/* Returns false if the question went away first. On a terminal, the line is still waited for. */
static bool await_line(struct running *run, const json_t *question, struct input *input)
{
    bool waits = true;
    (void)fputs("Allow it once, for this run, or no? [once/run/no] ", stdout);
    while (!input->has_line && !input->has_ended && !running_await_end(run, 0) &&
           (waits || input->is_terminal)) {
        (void)fflush(stdout);
        read_input(input);
        if (waits && !input->has_line && !(waits = still_waits(run, question)))
            (void)printf("\nThat question no longer waits.%s",
                         input->is_terminal ? " Press Enter to go on. " : "");
    }
    if (!input->is_terminal || !input->has_line)
        (void)putchar('\n');
    return waits && input->has_line;
}

static void put_question(struct running *run, const json_t *status, const json_t *question,
                         struct input *input)
{
    if (input->is_terminal) {
        (void)tcflush(STDIN_FILENO, TCIFLUSH);
        drop_line(input);
    }
    show(status, question);
    while (await_line(run, question, input)) {
        const enum run_request_kind answer = answer_in(input->line);
        drop_line(input);
        if (answer != RUN_STATUS) {
            (void)send_answer(run, question, answer);
            return;
        }
        (void)puts("That is no answer. Type once, run or no.");
    }
}

void approve_each(struct running *run)
{
    struct input input = {.is_terminal = isatty(STDIN_FILENO)};
    for (bool is_idle = false; input.has_line || !input.has_ended;) {
        json_t *status = NULL;
        const bool is_gone = running_status(run, &status) == RESPONSE_GONE;
        const json_t *question = find_question(status, 0);
        if (question != NULL)
            put_question(run, status, question, &input);
        else if (!is_idle && !is_gone && input.is_terminal)
            (void)printf("Waiting for questions from %s. Ctrl-D leaves.\n", run->name);
        is_idle = question == NULL;
        json_decref(status);
        (void)fflush(stdout);
        if (input.is_terminal)
            drop_line(&input);
        if (is_gone || running_await_end(run, is_idle && input.has_line ? POLL_MS : 0)) {
            (void)printf("%s has ended.\n", run->name);
            return;
        }
        if (is_idle)
            read_input(&input);
    }
}
