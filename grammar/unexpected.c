/* This file turns "the parser expected one of these tokens" into words that help. */
#include <ctype.h>
#include <string.h>

#include "compiler/base/suggestion.h"
#include "compiler/base/text.h"
#include "grammar/reader.h"

struct advice {
    const char *word;
    const char *hint;
};

static const struct advice forms[] = {
    {"ambit", "ambit 1"},
    {"use", "use std/NAME, \"FILE\", ..."},
    {"param", "param NAME [under DIR, ...] [default cwd|PATH|env:NAME]"},
    {"read", "read PATH, ... [at PLACE] [optional]"},
    {"write", "write PATH, ... [at PLACE] [optional]"},
    {"draft", "draft PATH, ... [at PLACE] [size N]"},
    {"scratch", "scratch PATH, ... [size N]"},
    {"keep", "keep PATH, ... [file|directory] [size N]"},
    {"protect", "protect PATH, ... [best-effort]"},
    {"hide", "hide PATH, ..."},
    {"checkout", "checkout DIR, ... [best-effort] [optional]"},
    {"device", "device PATH, ... [optional]"},
    {"socket", "socket PATH, ... [optional]"},
    {"run", "run COMMAND, ... [optional] [ask]"},
    {"load", "load DIR, ... [optional]"},
    {"path", "path DIR, ..."},
    {"guard",
     "guard COMMAND deny WORD... | only WORD..., ... | ask WORD... | rate N/min | total N"},
    {"connect",
     "connect HOST:PORT, ... [PROTOCOL] [ech] [private] [upload N] [rate N/min] [total N] [ask]"},
    {"deny", "deny run|connect|syscall ITEM, ..."},
    {"request", "request METHOD https://NAME/PATH [upload N] [rate N/min] [total N] [ask]"},
    {"secret", "secret NAME for HOST"},
    {"listen", "listen PORT|LOW-HIGH, ..."},
    {"network", "network direct | stand-ins RANGE"},
    {"env", "env NAME, ..."},
    {"setenv", "setenv NAME \"value\""},
    {"syscall", "syscall NAME|@GROUP, ..."},
    {"limit", "limit KIND VALUE [kill-largest|grace TIME] [best-effort]"},
    {"require", "require ebpf|socket-rules"},
    {"isolation", "isolation gvisor|vm|in-place [shared-network]"},
    {"image", "image NAME@sha256:HEX"},
    {"workdir", "workdir PATH"},
    {"expect", "expect allow|deny|ask REQUEST"},
};

/* Words from other tools' languages, at the start of a rule or after `deny`. */
static const struct advice first_words[] = {
    {"allow", "a rule is a grant by itself: write `read PATH`, `run COMMAND`, `connect HOST`"},
    {"include", "did you mean `use`?"},
    {"import", "did you mean `use`?"},
    {"from", "did you mean `image`?"},
    {"cd", "did you mean `workdir`?"},
    {"exec", "did you mean `run`?"},
    {"execute", "did you mean `run`?"},
    {"export", "did you mean `setenv`?"},
    {"timeout", "did you mean `limit time`?"},
    {"version", "a policy starts with `ambit 1`"},
    {"because", "a reason stays on the last line of its rule"},
    {"//", "a comment starts with `#`"},
};

static const struct advice denials[] = {
    {"read", "`hide PATH` keeps a path from being read"},
    {"write", "`protect PATH` keeps a path from being written"},
};

static const char *look_up(const struct advice *table, size_t count, const struct token *token)
{
    for (size_t i = 0; i < count; i++)
        if (token_is(token, table[i].word))
            return table[i].hint;
    return NULL;
}

struct expected {
    const char *const *names;
    size_t count;
};

static bool expects(struct expected expected, const char *name)
{
    for (size_t i = 0; i < expected.count; i++)
        if (strcmp(expected.names[i], name) == 0)
            return true;
    return false;
}

static const char *near_keyword(struct arena *arena, const struct token *token,
                                struct expected expected, const char *otherwise)
{
    struct suggestion suggestion = {.typed = token->text};
    for (size_t i = 0; i < expected.count; i++)
        if (islower((unsigned char)expected.names[i][0]))
            suggestion_offer(&suggestion, expected.names[i]);
    return suggestion_hint(arena, &suggestion, otherwise);
}

static const char *form_of(const struct reader *reader)
{
    const char *form = look_up(forms, COUNT_OF(forms), reader->first);
    return form == NULL ? NULL : arena_format(reader->arena, "the form is `%s`", form);
}

static const struct problem *unknown_rule(const struct reader *reader, struct expected expected)
{
    const struct token *token = reader->current;
    const char *hint = look_up(first_words, COUNT_OF(first_words), token);
    if (hint == NULL)
        hint = near_keyword(reader->arena, token, expected,
                            "a rule starts with a keyword such as `read`, `run` or `connect`; a "
                            "list goes on only if its line ends in a comma");
    return problem_new(reader->arena, hint, "unknown rule `%s`", token->text);
}

static const struct problem *ends_early(const struct reader *reader)
{
    if (reader->previous->kind == TOKEN_COMMA)
        return problem_new(reader->arena, "remove the comma", "nothing follows this comma");
    return problem_new(reader->arena, form_of(reader), "the rule ends too early, after `%s`",
                       reader->previous->text);
}

static const struct problem *stray_word(const struct reader *reader, struct expected expected)
{
    const struct token *token = reader->current;
    const char *hint = NULL;
    if (reader->previous == reader->first && token_is(reader->first, "deny"))
        hint = look_up(denials, COUNT_OF(denials), token);
    if (token->kind == TOKEN_COMMA && expects(expected, "optional"))
        hint = "options come after the whole list, and a limit stands alone on its line";
    if (hint != NULL)
        return problem_new(reader->arena, hint, "unexpected `%s`", token->text);

    hint = form_of(reader);
    if (token->kind != TOKEN_COMMA && expects(expected, "COMMA"))
        hint = arena_format(reader->arena,
                            "put commas between items, and double quotes around a word with "
                            "spaces; %s",
                            hint);
    return problem_new(reader->arena, near_keyword(reader->arena, token, expected, hint),
                       "unexpected `%s`", token->text);
}

void reader_unexpected(struct reader *reader, const char *const *names, size_t count)
{
    const struct expected expected = {names, count};
    const struct token *token = reader->current != NULL ? reader->current : reader->previous;
    if (reader->broken)
        return;

    const struct problem *problem = NULL;
    if (count == 1 && expects(expected, "QUOTED"))
        problem = problem_new(reader->arena, "write `because \"the reason\"`",
                              "`because` needs a reason in double quotes");
    else if (reader->current == NULL)
        problem = ends_early(reader);
    else if (token->starts_rule)
        problem = unknown_rule(reader, expected);
    else
        problem = stray_word(reader, expected);
    reader_reject(reader, token->span, problem);
}
