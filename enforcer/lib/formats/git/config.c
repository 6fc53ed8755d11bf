/*
 * This file parses and prints git's settings. What it accepts decides what the host's git will
 * read, so it must divide a text exactly as git does; a test compares the two on generated texts.
 */
#include "enforcer/lib/formats/git/config.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct parser {
    const char *at;
    const char *end;
    bool ended;    /* a read has gone past the end */
    char *heading; /* `section` or `section.subsection`; NULL before the first */
    char *word;    /* room for the longest heading, name or value that the text can hold */
    size_t length;
};

/* A CR LF pair, and the end of the text, each read as one newline. */
static char next(struct parser *parser)
{
    if (parser->at == parser->end) {
        parser->ended = true;
        return '\n';
    }
    if (parser->end - parser->at >= 2 && memcmp(parser->at, "\r\n", 2) == 0)
        parser->at++;
    return *parser->at++;
}

static bool is_space(char character)
{
    return character == ' ' || character == '\t' || character == '\n' || character == '\r';
}

static bool is_letter(char character)
{
    return (character | ' ') >= 'a' && (character | ' ') <= 'z';
}

static bool is_in_name(char character)
{
    return is_letter(character) || isdigit((unsigned char)character) || character == '-';
}

static char lower(char character)
{
    return (char)(is_letter(character) ? character | ' ' : character);
}

static void put(struct parser *parser, char character)
{
    parser->word[parser->length++] = character;
}

static char *take_word(struct parser *parser)
{
    char *word = format_text("%.*s", (int)parser->length, parser->word);
    parser->length = 0;
    return word;
}

static bool read_subsection(struct parser *parser, char character)
{
    while (character != '\n' && is_space(character))
        character = next(parser);
    if (character != '"')
        return false;
    put(parser, '.');
    while ((character = next(parser)) != '"') {
        if (character == '\\')
            character = next(parser);
        if (character == '\n')
            return false;
        put(parser, character);
    }
    return next(parser) == ']';
}

static bool read_heading(struct parser *parser)
{
    char character = 0;
    while (is_in_name(character = next(parser)) || character == '.')
        put(parser, lower(character));
    const bool closed =
        character == ']' || (is_space(character) && read_subsection(parser, character));
    free(parser->heading);
    parser->heading = take_word(parser);
    return closed && *parser->heading != '\0';
}

static bool read_escape(struct parser *parser)
{
    static const char written[] = "tbn\\\"";
    static const char meant[] = "\t\b\n\\\"";
    const char character = next(parser);
    const char *known = strchr(written, character);
    if (known != NULL)
        put(parser, meant[known - written]);
    return known != NULL || character == '\n';
}

/* Outside quotes, spaces count only between other characters, and a comment may follow. */
static bool read_value(struct parser *parser)
{
    bool quoted = false;
    bool in_comment = false;
    size_t spaces = 0;
    for (char character; (character = next(parser)) != '\n';) {
        in_comment |= !quoted && (character == ';' || character == '#');
        if (in_comment)
            continue;
        if (!quoted && is_space(character)) {
            spaces += parser->length > 0;
            continue;
        }
        for (; spaces > 0; spaces--)
            put(parser, ' ');
        if (character == '"')
            quoted = !quoted;
        else if (character != '\\')
            put(parser, character);
        else if (!read_escape(parser))
            return false;
    }
    return !quoted;
}

static bool read_setting(struct parser *parser, char character, git_settings *settings)
{
    const char *heading = parser->heading != NULL ? parser->heading : "";
    const char *dot = strchrnul(heading, '.');
    for (; is_in_name(character); character = next(parser))
        put(parser, lower(character));
    struct git_setting *setting = PUSH(*settings);
    *setting = (struct git_setting){.section = format_text("%.*s", (int)(dot - heading), heading),
                                    .subsection = *dot == '.' ? format_text("%s", dot + 1) : NULL,
                                    .name = take_word(parser)};
    while (character == ' ' || character == '\t')
        character = next(parser);
    if (character == '\n')
        return true;
    if (character != '=' || !read_value(parser))
        return false;
    setting->value = take_word(parser);
    return true;
}

static bool read_all_settings(struct parser *parser, git_settings *settings)
{
    while (!parser->ended) {
        char character = next(parser);
        while ((character == '#' || character == ';') && next(parser) != '\n')
            continue;
        if (is_space(character) || character == '#' || character == ';')
            continue;
        if (character == '[' ? !read_heading(parser)
                             : !is_letter(character) || !read_setting(parser, character, settings))
            return false;
    }
    return true;
}

static size_t line_at(const char *text, const char *place)
{
    size_t line = 1;
    for (; text < place; text++)
        line += *text == '\n';
    return line;
}

size_t git_config_parse(const char *text, size_t size, git_settings *settings)
{
    const char *nul = memchr(text, '\0', size);
    if (nul != NULL)
        return line_at(text, nul);
    struct parser parser = {.at = text, .end = text + size, .word = allocate(size + 1)};
    if (size >= strlen(BYTE_ORDER_MARK) &&
        memcmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        parser.at += strlen(BYTE_ORDER_MARK);
    const bool whole = read_all_settings(&parser, settings);
    free(parser.heading);
    free(parser.word);
    return whole ? 0 : line_at(text, parser.at - 1);
}

void git_config_free(git_settings *settings)
{
    FOR_EACH(setting, *settings) {
        free(setting->section);
        free(setting->subsection);
        free(setting->name);
        free(setting->value);
    }
    free(settings->items);
    *settings = (git_settings){0};
}

const struct git_setting *git_config_last(const git_settings *settings, const char *section,
                                          const char *name)
{
    const struct git_setting *last = NULL;
    FOR_EACH(setting, *settings)
        if (setting->subsection == NULL && strcmp(setting->section, section) == 0 &&
            strcmp(setting->name, name) == 0)
            last = setting;
    return last;
}

/* Steps over `word` if `*key` starts with it. */
static bool skip(const char **key, const char *word)
{
    const bool starts = strncmp(*key, word, strlen(word)) == 0;
    *key += starts ? strlen(word) : 0;
    return starts;
}

bool git_setting_is(const struct git_setting *setting, const char *keys)
{
    for (; *keys != '\0'; keys += strcspn(keys, " "), keys += *keys == ' ') {
        const char *key = keys;
        if (skip(&key, setting->section) && skip(&key, ".") &&
            skip(&key, "*.") == (setting->subsection != NULL) &&
            (skip(&key, "*") || skip(&key, setting->name)) && (*key == ' ' || *key == '\0'))
            return true;
    }
    return false;
}

bool git_setting_is_true(const struct git_setting *setting)
{
    const char *value = setting->value;
    return value == NULL || strcasecmp(value, "true") == 0 || strcasecmp(value, "yes") == 0 ||
           strcasecmp(value, "on") == 0 || strtol(value, NULL, 0) != 0;
}

static void print_quoted(FILE *stream, const char *text)
{
    (void)fputc('"', stream);
    for (; *text != '\0'; text++) {
        if (*text == '"' || *text == '\\' || *text == '\n')
            (void)fputc('\\', stream);
        (void)fputc(*text == '\n' ? 'n' : *text, stream);
    }
    (void)fputc('"', stream);
}

void git_setting_print(FILE *stream, const struct git_setting *setting)
{
    (void)fprintf(stream, "[%s%s", setting->section, setting->subsection != NULL ? " " : "");
    if (setting->subsection != NULL)
        print_quoted(stream, setting->subsection);
    (void)fprintf(stream, "]\n\t%s%s", setting->name, setting->value != NULL ? " = " : "");
    if (setting->value != NULL)
        print_quoted(stream, setting->value);
    (void)fputc('\n', stream);
}
