/* This file checks the names of variables and system calls, and quotes words for a rule. */
#include "compiler/front/values/identifier.h"

#include <string.h>

#include "compiler/base/suggestion.h"
#include "compiler/base/text.h"
#include "compiler/front/syscalls/catalog.h"
#include "compiler/front/values/path_syntax.h"
#include "grammar/tree.h"

const struct problem *variable_name_check(struct arena *arena, const char *text)
{
    const size_t length = identifier_length(text);
    if (length > 0 && text[length] == '\0')
        return NULL;
    const char *hint = "a name has letters, digits and `_`, and does not start with a digit";
    if (text[length] == '=')
        hint = "`setenv NAME \"value\"` sets a variable";
    if (text[length] == '*')
        hint = "name each variable: a wildcard could let a secret in";
    return problem_new(arena, hint, "`%s` is not a valid name", text);
}

const struct problem *syscall_name_parse(struct arena *arena, const char *text, const char **name)
{
    *name = lower_case(arena, text);
    if (syscall_is_known(*name))
        return NULL;
    struct suggestion suggestion = {.typed = *name};
    for (size_t i = 0; syscall_name_at(i) != NULL; i++)
        suggestion_offer(&suggestion, syscall_name_at(i));
    return problem_new(arena, suggestion_hint(arena, &suggestion, NULL), "unknown system call `%s`",
                       text);
}

const char *word_quoted(struct arena *arena, const char *text)
{
    struct buffer quoted = {.arena = arena};
    buffer_add(&quoted, "\"");
    for (; *text != '\0'; text++) {
        if (*text == '"' || *text == '\\')
            buffer_add(&quoted, "\\");
        buffer_add_bytes(&quoted, text, 1);
    }
    buffer_add(&quoted, "\"");
    return buffer_text(&quoted);
}

const char *word_spelling(struct arena *arena, const char *text)
{
    const bool plain = *text != '\0' && strpbrk(text, " \t,#\"'\\;?[{") == NULL &&
                       strcasecmp(text, "because") != 0 && strcasecmp(text, "any") != 0;
    return plain ? text : word_quoted(arena, text);
}

const char *word_proposed(struct arena *arena, const char *text)
{
    if (!token_may_hold(TOKEN_QUOTED, text))
        return NULL;
    return token_may_hold(TOKEN_WORD, text) ? word_spelling(arena, text) : word_quoted(arena, text);
}
