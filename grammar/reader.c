/* This file keeps track of positions and tokens while a file is read. */
#include "grammar/reader.h"

#include <string.h>

#include "compiler/base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

bool token_is(const struct token *token, const char *keyword)
{
    return token->kind != TOKEN_QUOTED && strcasecmp(token->text, keyword) == 0;
}

struct span span_through(struct span first, struct span last)
{
    first.length = last.offset + last.length - first.offset;
    return first;
}

void reader_advance(struct reader *reader, const char *text, size_t length)
{
    reader->span = reader->next;
    reader->span.length = (uint32_t)length;
    reader->next.offset += (uint32_t)length;
    for (size_t i = 0; i < length; i++) {
        reader->next.line += text[i] == '\n';
        reader->next.column = text[i] == '\n' ? 1 : reader->next.column + starts_character(text[i]);
    }
}

void reader_reject(struct reader *reader, struct span span, const struct problem *problem)
{
    if (!reader->broken)
        diagnostics_add(reader->diagnostics, span, problem, NULL);
    reader->broken = true;
}

static const char *unquote(struct arena *arena, const char *raw, size_t length)
{
    char *text = arena_alloc(arena, length, 1);
    size_t used = 0;
    for (size_t i = 1; i < length && raw[i] != '"'; i++) {
        i += raw[i] == '\\';
        text[used++] = raw[i];
    }
    return text;
}

static struct token *append_token(struct reader *reader, enum token_kind kind)
{
    const struct span span = reader->span;
    const char *raw = span.source->text + span.offset;
    struct token *token = arena_alloc(reader->arena, 1, sizeof(*token));
    token->kind = kind;
    token->span = span;
    token->text = kind == TOKEN_QUOTED ? unquote(reader->arena, raw, span.length)
                                       : arena_copy(reader->arena, raw, span.length);
    if (reader->last == NULL)
        reader->tree->tokens = token;
    else
        reader->last->next = token;
    reader->last = token;
    return token;
}

static void join_rule(struct reader *reader, struct token *token)
{
    token->starts_rule = reader->current == NULL;
    if (token->starts_rule) {
        reader->first = token;
        reader->broken = false;
    }
    reader->previous = reader->current;
    reader->current = token;
}

struct token *reader_token(struct reader *reader, enum token_kind kind)
{
    struct token *token = append_token(reader, kind);
    if (kind != TOKEN_COMMENT)
        join_rule(reader, token);

    struct span where = token->span;
    const struct problem *problem = check_spelling(reader->arena, token, &where);
    if (problem != NULL && kind == TOKEN_COMMENT)
        diagnostics_add(reader->diagnostics, where, problem, NULL);
    else if (problem != NULL)
        reader_reject(reader, where, problem);
    return token;
}

/* Whether another word follows on the same line. */
static bool word_follows(const struct token *token)
{
    const char *rest = token->span.source->text + token->span.offset + token->span.length;
    return strchr(",#\r\n", rest[strspn(rest, " \t")]) == NULL;
}

/* After a stray comma, a line that every reader takes for a rule would become part of a list. */
struct token *reader_rule_keyword(struct reader *reader)
{
    struct token *token = reader_token(reader, TOKEN_KEYWORD);
    if (!token->starts_rule && token->span.line > reader->previous->span.line &&
        token->span.column <= reader->first->span.column && word_follows(token))
        reader_reject(reader, reader->previous->span,
                      problem_new(reader->arena,
                                  "remove the comma, or indent the next line if it goes on",
                                  "this comma makes the `%s` on line %u part of this rule",
                                  token->text, token->span.line));
    return token;
}

bool reader_at_rule_end(const struct reader *reader)
{
    return reader->current != NULL && reader->current->kind != TOKEN_COMMA;
}

void reader_end_rule(struct reader *reader, const struct rule *rule)
{
    if (rule != NULL && !reader->broken)
        *APPEND(reader->arena, reader->tree->rules) = *rule;
    else if (token_is(reader->first, "param") || token_is(reader->first, "use"))
        reader->tree->lacks_declarations = true;
}

const struct tree *tree_parse(const struct source *source, struct diagnostics *diagnostics)
{
    struct tree *tree = arena_alloc(diagnostics->arena, 1, sizeof(*tree));
    tree->source = source;
    const uint32_t start = has_prefix(source->text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    struct reader reader = {
        .arena = diagnostics->arena,
        .diagnostics = diagnostics,
        .tree = tree,
        .next = {.source = source, .offset = start, .line = 1, .column = 1},
    };

    const struct problem *problem = check_encoding(reader.arena, source);
    if (problem != NULL) {
        diagnostics_add(diagnostics, (struct span){.source = source}, problem, NULL);
        tree->lacks_declarations = true;
        return tree;
    }
    const struct span top = reader.next;
    reader_run(&reader, source->text + start, source->size - start);
    if (reader.first == NULL)
        ERROR_AT(diagnostics, top, "a policy starts with `ambit 1`", "the policy is empty");
    return tree;
}
