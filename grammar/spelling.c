/* This file refuses text that a reviewer and the compiler could read in different ways. */
#include <string.h>
#include <unictype.h>

#include "compiler/base/text.h"
#include "enforcer/lib/base/printable.h"
#include "enforcer/lib/bundle/rules.h"
#include "enforcer/lib/formats/audit_chain.h"
#include "grammar/reader.h"

static bool is_lone_return(ucs4_t character)
{
    return character == '\r';
}

static bool is_control(ucs4_t character)
{
    const bool breaks_line = character == 0x2028 || character == 0x2029;
    return character != '\t' && (uc_is_property_iso_control(character) || breaks_line);
}

static bool is_tag(ucs4_t character)
{
    return character >= 0xe0000 && character <= 0xe007f;
}

static bool is_curly_quote(ucs4_t character)
{
    return character > 0x7f && uc_is_property_quotation_mark(character);
}

static bool is_odd_space(ucs4_t character)
{
    return character > 0x7f && uc_is_property_white_space(character);
}

static bool is_odd_dash(ucs4_t character)
{
    return character > 0x7f && uc_is_property_dash(character);
}

enum {
    IN_WORDS = 1 << TOKEN_WORD,
    IN_VALUES = IN_WORDS | 1 << TOKEN_QUOTED,
    ANYWHERE = IN_VALUES | 1 << TOKEN_COMMENT,
};

static const struct refusal {
    bool (*matches)(ucs4_t character);
    unsigned refused_in;
    const char *name;
    const char *hint;
} refusals[] = {
    {is_lone_return, ANYWHERE, "a carriage return without a line feed",
     "save the file with LF or CRLF line ends"},
    {is_control, ANYWHERE, "a control character", "remove it"},
    {uc_is_property_bidi_control, ANYWHERE, "a bidirectional control",
     "remove it: it changes the order in which a reviewer sees the text"},
    {is_tag, ANYWHERE, "an invisible character", "remove it"},
    {uc_is_property_default_ignorable_code_point, IN_VALUES, "an invisible character", "remove it"},
    {is_curly_quote, IN_WORDS, "a curly quote", "use straight double quotes: \""},
    {is_odd_space, IN_WORDS, "a non-breaking or other special space", "use a plain space"},
    {is_odd_dash, IN_WORDS, "a typographic dash",
     "use a plain `-`, or put the word in double quotes if the dash is meant"},
};

/* Returns NULL if a token of this kind may hold the character. */
static const struct refusal *refusal_of(uint32_t character, enum token_kind kind)
{
    if (character >= ' ' && character <= '~')
        return NULL;
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if ((refusals[i].refused_in & 1U << kind) && refusals[i].matches(character))
            return &refusals[i];
    return NULL;
}

bool token_may_hold(enum token_kind kind, const char *text)
{
    while (*text != '\0') {
        uint32_t character = 0;
        const size_t length = utf8_decode(text, &character);
        if (length == 0 || refusal_of(character, kind) != NULL)
            return false;
        text += length;
    }
    return true;
}

/* A comment in an old 8-bit encoding harms nobody, so only values must be valid UTF-8. */
static const struct problem *check_characters(struct arena *arena, const struct token *token,
                                              struct span *where)
{
    struct span at = token->span;
    while (at.offset < token->span.offset + token->span.length) {
        const char *next = at.source->text + at.offset;
        uint32_t character = 0;
        const size_t length = utf8_decode(next, &character);
        const struct refusal *refusal = length > 0 ? refusal_of(character, token->kind) : NULL;
        const struct problem *problem = NULL;
        if (refusal != NULL)
            problem = problem_new(arena, refusal->hint, "%s (U+%04X) is not allowed here",
                                  refusal->name, character);
        else if (length == 0 && token->kind != TOKEN_COMMENT)
            problem = problem_new(arena, "save the file as UTF-8", "this is not valid UTF-8");
        at.length = length > 0 ? (uint32_t)length : 1;
        if (problem != NULL) {
            *where = at;
            return problem;
        }
        at.offset += at.length;
        at.column += starts_character(*next);
    }
    return NULL;
}

static const struct problem *check_quoted(struct arena *arena, const char *raw, size_t length)
{
    size_t i = 1;
    for (; i < length && raw[i] != '"'; i++)
        if (raw[i] == '\\' && strchr("\"\\", raw[++i]) == NULL)
            return problem_new(arena, "write `\\\\` for a backslash and `\\\"` for a quote",
                               "unknown escape in a quoted word");
    if (i >= length)
        return problem_new(arena, "end it with a straight `\"` on the same line",
                           "this quote is never closed");
    if (strchr(" \t\r\n,#", raw[length]) == NULL)
        return problem_new(arena, "put the whole word in the quotes, or a space after them",
                           "a word goes on after its closing quote");
    return NULL;
}

static const struct problem *check_bare(struct arena *arena, const char *word, const char *after)
{
    if (word[0] == '\'')
        return problem_new(arena, "use double quotes", "single quotes do not quote");
    if (after[0] == '"')
        return problem_new(arena, "put the whole word in the quotes, or a space before them",
                           "a quote starts in the middle of a word");
    if (after[0] == '#' && strchr(" \t\r\n", after[1]) == NULL)
        return problem_new(arena, "put the word in double quotes, or a space before the comment",
                           "the `#` after `%s` could be part of the word or start a comment", word);
    if (has_suffix(word, ";"))
        return problem_new(arena, "remove it, or put the word in double quotes if it is meant",
                           "a rule ends with its line, not with `;`");
    if (strchr(word, '\\') != NULL)
        return problem_new(arena,
                           "a line goes on after a comma, and a word with spaces goes in double "
                           "quotes",
                           "a backslash has no meaning outside double quotes");
    return NULL;
}

const struct problem *check_spelling(struct arena *arena, const struct token *token,
                                     struct span *where)
{
    const char *raw = token->span.source->text + token->span.offset;
    const struct problem *problem = check_characters(arena, token, where);
    if (problem != NULL || token->kind == TOKEN_COMMENT || token->kind == TOKEN_COMMA)
        return problem;
    if (strlen(token->text) > MAX_WORD_SIZE)
        return problem_new(arena, NULL, "this word is longer than the limit of %d bytes",
                           MAX_WORD_SIZE);
    if (token->kind == TOKEN_QUOTED)
        return check_quoted(arena, raw, token->span.length);
    return check_bare(arena, token->text, raw + token->span.length);
}

const struct problem *check_encoding(struct arena *arena, const struct source *source)
{
    if (has_prefix(source->text, BUNDLE_MAGIC))
        return problem_new(arena, "`ambit-run` runs a bundle, and `ambit show` describes one",
                           "this is a bundle, not a policy");
    if (has_prefix(source->text, CHAIN_OPENING))
        return problem_new(arena,
                           "`ambit log` reads it, and `ambit replay` takes it after a policy",
                           "this is an audit log, not a policy");
    if (has_prefix(source->text, "\xff\xfe") || has_prefix(source->text, "\xfe\xff"))
        return problem_new(arena, "save it as UTF-8, which a review can show as a diff",
                           "the file is in UTF-16");
    if (strlen(source->text) != source->size)
        return problem_new(arena, "a policy is UTF-8 text", "the file holds a NUL byte");
    return NULL;
}
