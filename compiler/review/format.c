/*
 * This file prints the tokens of a policy file again, with standard spacing and the standard case
 * of keywords.
 */
#include "compiler/review/format.h"

#include <string.h>

#include "compiler/base/text.h"

struct layout {
    struct buffer text;
    const struct token *previous;
    bool in_list;  /* the last token that was no comment was a comma */
    size_t indent; /* of the rule's further lines: they start beneath its second word */
};

static void add_gap(struct layout *layout, const struct token *token)
{
    const uint32_t lines = token->span.line - layout->previous->span.line;
    if (lines == 0) {
        if (token->kind != TOKEN_COMMA)
            buffer_add(&layout->text, token->kind == TOKEN_COMMENT ? "  " : " ");
        return;
    }
    buffer_add(&layout->text, lines > 1 && !layout->in_list ? "\n\n" : "\n");
    for (size_t i = 0; layout->in_list && i < layout->indent; i++)
        buffer_add(&layout->text, " ");
}

static bool is_method(const struct token *previous)
{
    return previous != NULL && previous->starts_rule && strcasecmp(previous->text, "request") == 0;
}

static void add_token(struct layout *layout, const struct token *token)
{
    struct buffer *text = &layout->text;
    const char *raw = token->span.source->text + token->span.offset;
    size_t length = token->span.length;
    while (token->kind == TOKEN_COMMENT && strchr(" \t", raw[length - 1]) != NULL)
        length--;
    if (is_method(layout->previous))
        buffer_add(text, upper_case(text->arena, arena_copy(text->arena, raw, length)));
    else if (token->kind == TOKEN_KEYWORD)
        buffer_add(text, lower_case(text->arena, token->text));
    else
        buffer_add_bytes(text, raw, length);
}

const char *format_tree(struct arena *arena, const struct tree *tree)
{
    struct layout layout = {.text = {.arena = arena}};
    for (const struct token *token = tree->tokens; token != NULL; token = token->next) {
        if (layout.previous != NULL)
            add_gap(&layout, token);
        add_token(&layout, token);
        if (token->starts_rule)
            layout.indent = strlen(token->text) + 1;
        if (token->kind != TOKEN_COMMENT)
            layout.in_list = token->kind == TOKEN_COMMA;
        layout.previous = token;
    }
    buffer_add(&layout.text, "\n");
    return buffer_text(&layout.text);
}
