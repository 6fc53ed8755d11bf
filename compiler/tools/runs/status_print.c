/* This file prints a run's status and its questions, with the words of the audit log. */
#include "compiler/tools/runs/status_print.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "compiler/base/text.h"
#include "compiler/tools/log/words.h"

enum {
    LONG_QUESTION = 240 /* bytes, which is three lines of a narrow terminal */
};

static void print_fact(struct arena *arena, const char *label, const char *text, FILE *out)
{
    (void)fprintf(out, "  %-8s %s\n", label, shown(arena, text));
}

static const char *duration_in(struct arena *arena, const struct value *object, const char *key)
{
    const uint64_t rounded = (number_in(object, key) + 500) / 1000 * 1000;
    return rounded == 0 ? "0s" : words_amount(arena, QUANTITY_DURATION, rounded);
}

/* What is asked for, on one line. */
static const char *question_words(struct arena *arena, const struct value *question)
{
    const char *subject = words_subject(arena, question);
    if (member_of(question, "arguments") != NULL)
        return arena_format(arena, "run %s: %s", subject,
                            words_command(arena, question, "arguments"));
    return arena_format(arena, "%s %s", words_quoted(arena, text_in(question, "kind")), subject);
}

static const char *command_of(struct arena *arena, const struct value *status)
{
    if (*text_in(status, "hold") != '\0')
        return arena_format(arena, "(held at %s)", words_quoted(arena, text_in(status, "hold")));
    return words_command(arena, status, "command");
}

/* What "for this run" would cover, where that is more than is shown. */
static const char *reach_of(const struct value *question)
{
    if (has_text(question, "kind", "run"))
        return "a yes for the run covers this file with any arguments";
    return has_text(question, "kind", "request") ? "any query and any body may go with it" : NULL;
}

/* The workload's text can scroll the first line away, and imitate another where the lines wrap. */
static void print_file_again(struct arena *arena, const char *file, FILE *out)
{
    const char *quoted = words_quoted(arena, file);
    print_fact(arena, "file",
               arena_format(arena, "%.*s%s", LONG_QUESTION, quoted,
                            strlen(quoted) > LONG_QUESTION ? " (and more)" : ""),
               out);
}

void print_question(struct arena *arena, const struct value *status, const struct value *question,
                    FILE *out)
{
    const struct value *rule = member_of(question, "rule");
    const char *words = question_words(arena, question);
    (void)fprintf(out, "Question %" PRIu64 " from %s: %s\n", number_in(question, "id"),
                  text_in(status, "name"), words);
    print_fact(arena, "sandbox", command_of(arena, status), out);
    if (number_in(question, "pid") > 0)
        print_fact(arena, "process",
                   arena_format(arena, "%" PRIu64 ", in %s", number_in(question, "pid"),
                                words_quoted(arena, text_in(question, "directory"))),
                   out);
    if (*text_in(question, "file") != '\0' &&
        strlen(words) + strlen(text_in(question, "directory")) > LONG_QUESTION)
        print_file_again(arena, text_in(question, "file"), out);
    if (*text_in(question, "source") != '\0')
        print_fact(arena, "source", "the sandbox's own kernel, which the host cannot check", out);
    print_fact(arena, "rule",
               arena_format(arena, "%s  (%s:%" PRIu64 ")", text_in(rule, "text"),
                            text_in(rule, "file"), number_in(rule, "line")),
               out);
    if (*text_in(rule, "reason") != '\0')
        print_fact(arena, "because", text_in(rule, "reason"), out);
    if (reach_of(question) != NULL)
        print_fact(arena, "note", reach_of(question), out);
    if (has_type(question, "left_ms", VALUE_INTEGER))
        print_fact(arena, "refused",
                   arena_format(arena, "in %s, if nobody answers",
                                duration_in(arena, question, "left_ms")),
                   out);
}

static void print_limits(struct arena *arena, const struct value *limits, FILE *out)
{
    struct buffer line = {.arena = arena};
    for (size_t kind = 0; kind < LIMIT_KINDS; kind++) {
        const struct limit_format *format = &limit_formats[kind];
        const struct value *limit = member_of(limits, format->name);
        if (limit == NULL)
            continue;
        const char *used = words_amount(arena, format->quantity, number_in(limit, "used"));
        const bool is_known = has_type(limit, "used", VALUE_INTEGER);
        buffer_add(&line,
                   arena_format(arena, "%s%s %s%s%s", line.bytes.count > 0 ? ", " : "",
                                format->name, is_known ? used : "", is_known ? " of " : "",
                                words_amount(arena, format->quantity, number_in(limit, "limit"))));
    }
    if (line.bytes.count > 0)
        print_fact(arena, "limits", buffer_text(&line), out);
}

/* Neighbouring ports that keep their numbers are printed as a range. */
static void print_ports(struct arena *arena, const struct value *ports, FILE *out)
{
    struct buffer line = {.arena = arena};
    uint64_t last = 0;
    EACH_VALUE(port, ports) {
        const uint64_t inside = number_in(port, "inside");
        const uint64_t host = number_in(port, "host");
        if (host == inside && inside <= last)
            continue;
        last = inside;
        for (const struct value *next = port + port->extent;
             host == inside && next < ports + ports->extent &&
             number_in(next, "inside") == last + 1 && number_in(next, "host") == last + 1;
             next += next->extent)
            last++;
        buffer_add(&line,
                   arena_format(arena, "%s%" PRIu64, line.bytes.count > 0 ? ", " : "", inside));
        if (last != inside)
            buffer_add(&line, arena_format(arena, "-%" PRIu64, last));
        if (host != inside)
            buffer_add(&line, arena_format(arena, " (%" PRIu64 " on the host)", host));
    }
    if (line.bytes.count > 0)
        print_fact(arena, "ports", buffer_text(&line), out);
}

static void print_refusals(struct arena *arena, const struct value *status, FILE *out)
{
    EACH_VALUE(refusal, member_of(status, "refusals")) {
        const uint64_t count = number_in(refusal, "count");
        print_fact(arena, "refusal",
                   arena_format(arena, "%s ago%s: %s", duration_in(arena, refusal, "age_ms"),
                                count > 1 ? arena_format(arena, ", %" PRIu64 " times", count) : "",
                                text_in(refusal, "text")),
                   out);
    }
}

void print_status(struct arena *arena, const struct value *status, FILE *out)
{
    const uint64_t user = number_in(status, "uid");
    (void)fprintf(out, "%s  pid %" PRIu64 "%s", text_in(status, "name"), number_in(status, "pid"),
                  user == geteuid() ? "" : arena_format(arena, " of uid %" PRIu64, user));
    if (!has_type(status, "responding", VALUE_TRUE)) {
        (void)fputs(", not responding: it is suspended, starting or ending\n", out);
        return;
    }
    (void)fprintf(out, ", up %s\n", duration_in(arena, status, "age_ms"));
    print_fact(arena, "policy", words_quoted(arena, text_in(status, "policy")), out);
    print_fact(arena, "command", command_of(arena, status), out);
    print_fact(arena, "in", words_quoted(arena, text_in(status, "directory")), out);
    print_limits(arena, member_of(status, "limits"), out);
    print_ports(arena, member_of(status, "ports"), out);
    EACH_VALUE(question, member_of(status, "questions")) {
        print_fact(arena, "question",
                   arena_format(arena, "%" PRIu64 ", for %s: %s", number_in(question, "id"),
                                duration_in(arena, question, "age_ms"),
                                question_words(arena, question)),
                   out);
    }
    print_refusals(arena, status, out);
}
