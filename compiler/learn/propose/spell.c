#include "compiler/learn/propose/spell.h"

#include <string.h>

#include "compiler/base/buffer.h"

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
    if (plain)
        return text;

    struct buffer word = {.arena = arena};
    buffer_add(&word, "\"");
    for (; *text != '\0'; text++) {
        if (*text == '"' || *text == '\\')
            buffer_add(&word, "\\");
        buffer_add_bytes(&word, text, 1);
    }
    buffer_add(&word, "\"");
    return buffer_text(&word);
}

const char *spell_word(struct arena *arena, const char *text)
{
    return text[0] != '~' && is_literal(arena, text) ? quote(arena, text) : NULL;
}

const char *spell_short(const struct proposal *proposal, const char *path)
{
    const struct policy *policy = proposal_policy(proposal);
    const char *root = "";
    size_t length = 0;
    if (proposal->home[1] != '\0' && path_within(path, proposal->home)) {
        root = "~";
        length = strlen(proposal->home);
    }
    for (size_t i = 0; i < policy->params.count; i++) {
        const char *value = proposal->view.roots.params[i].path;
        if (value[1] == '\0' || !path_within(path, value) || strlen(value) <= length)
            continue;
        root =
            arena_format(proposal->arena, "$%s", policy_text(policy, policy->params.items[i].name));
        length = strlen(value);
    }
    return arena_format(proposal->arena, "%s%s", root, path + length);
}

const char *spell_path(const struct proposal *proposal, const char *path)
{
    const char *text = spell_short(proposal, path);
    const char *beneath_root = text + strcspn(text, "/");
    return is_literal(proposal->arena, beneath_root) ? quote(proposal->arena, text) : NULL;
}

const char *spell_comment(struct arena *arena, const char *text)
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
