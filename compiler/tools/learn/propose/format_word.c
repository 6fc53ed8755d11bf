/*
 * This file quotes and escapes the job's names, so that each stays one word of a rule or one line
 * of a comment.
 */
#include "compiler/tools/learn/propose/format_word.h"

#include <string.h>

#include "compiler/base/launcher.h"
#include "compiler/base/text.h"
#include "compiler/front/values/identifier.h"

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+@~$"

/* The language has no escape for a wildcard, a parameter or a control character. */
static bool is_literal(struct arena *arena, const char *text)
{
    return strpbrk(text, "*$\t") == NULL && strcmp(shown(arena, text), text) == 0;
}

static const char *quote(struct arena *arena, const char *text)
{
    static const char *const keywords[] = {"any", "because", "optional"};
    bool plain = text[strspn(text, PLAIN)] == '\0';
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        plain &= strcasecmp(text, keywords[i]) != 0;
    return plain ? text : word_quoted(arena, text);
}

const char *format_rule_word(struct arena *arena, const char *text)
{
    return text[0] != '~' && is_literal(arena, text) ? quote(arena, text) : NULL;
}

const char *format_short_path(const struct proposal *proposal, const char *path)
{
    return path_shortened(proposal->arena, proposal_policy(proposal), &proposal->view.roots, path);
}

const char *format_rule_path(const struct proposal *proposal, const char *path)
{
    const char *text = format_short_path(proposal, path);
    const char *beneath_root = text + strcspn(text, "/");
    return is_literal(proposal->arena, beneath_root) ? quote(proposal->arena, text) : NULL;
}

const char *format_comment(struct arena *arena, const char *text)
{
    struct buffer line = {.arena = arena};
    for (; *text != '\0'; text++) {
        if (*text >= ' ' && *text <= '~')
            buffer_add_bytes(&line, text, 1);
        else
            buffer_add(&line, arena_format(arena, "\\x%02x", (unsigned char)*text));
    }
    return buffer_text(&line);
}
