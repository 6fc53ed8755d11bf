/*
 * This file matches a guard's words against a command's arguments, short options included. The
 * services and the compiler call it; it makes no system call, and needs no rights.
 */
#include "enforcer/lib/match/guard.h"

#include <ctype.h>
#include <string.h>

/* A word is an item of a list: it ends at a newline. */
static size_t length_of(const char *word)
{
    return strcspn(word, "\n");
}

static const char *after(const char *word)
{
    const char *end = word + length_of(word);
    return *end == '\n' ? end + 1 : end;
}

static bool word_is(const char *word, const char *argument)
{
    const size_t length = length_of(word);
    if (length > 0 && word[length - 1] == '*')
        return strncmp(word, argument, length - 1) == 0;
    return strncmp(word, argument, length) == 0 && argument[length] == '\0';
}

/* `-rf`: one dash, then letters and digits, none twice. So `-delete` is a word like any other. */
static bool is_short_options(const char *text, size_t length)
{
    for (size_t i = 1; i < length; i++)
        if (!isalnum((unsigned char)text[i]) || memchr(text, text[i], i) != NULL)
            return false;
    return length > 1 && text[0] == '-';
}

/* The letters end where an attached value may begin, as in `-rfo/tmp/out`. */
static bool has_short_option(const char *const *arguments, char letter)
{
    for (; *arguments != NULL; arguments++)
        if ((*arguments)[0] == '-')
            for (const char *at = *arguments + 1; isalnum((unsigned char)*at); at++)
                if (*at == letter)
                    return true;
    return false;
}

static bool has_word(const char *const *arguments, const char *word)
{
    for (const char *const *argument = arguments; *argument != NULL; argument++)
        if (word_is(word, *argument))
            return true;

    const size_t length = length_of(word);
    if (!is_short_options(word, length))
        return false;
    for (size_t i = 1; i < length; i++)
        if (!has_short_option(arguments, word[i]))
            return false;
    return true;
}

static bool has_all(const char *const *arguments, const char *words)
{
    for (const char *word = words; *word != '\0'; word = after(word))
        if (!has_word(arguments, word))
            return false;
    return true;
}

static bool begins_with_one(const char *const *arguments, const char *words)
{
    while (*words != '\0') {
        const char *const *next = arguments;
        bool matches = true;
        for (; length_of(words) > 0; words = after(words))
            matches = matches && *next != NULL && word_is(words, *next++);
        if (matches)
            return true;
        words = after(words);
    }
    return false;
}

bool guard_matches_any_argument(const struct policy *policy, const struct guard *guard)
{
    const char *words = policy_text(policy, guard->words);
    return *words != '\0' && words[strspn(words, "*\n")] == '\0';
}

bool guard_objects(const struct policy *policy, const struct guard *guard,
                   const char *const *arguments)
{
    const char *words = policy_text(policy, guard->words);
    switch (guard->kind) {
    case GUARD_ONLY:
        return !begins_with_one(arguments, words);
    case GUARD_DENY:
        return has_all(arguments, words); /* `deny *` allows the command without arguments */
    case GUARD_ASK:
        return guard_matches_any_argument(policy, guard) || has_all(arguments, words);
    case GUARD_RATE:
    case GUARD_TOTAL:
        return false;
    default:
        return true;
    }
}
