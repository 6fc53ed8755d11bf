/* This file quotes words for a POSIX shell. */
#include "compiler/tools/export/text/shell.h"

#include <string.h>

#include "enforcer/lib/base/printable.h"

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:=@"

/* A line break stays as it is, since a substitution would drop it. */
static void add_character(struct buffer *line, const char *character)
{
    if (strcmp(character, "'") == 0) {
        buffer_add(line, "'\\''");
    } else if (strcmp(character, "\n") == 0 ||
               strcmp(character, shown(line->arena, character)) == 0) {
        buffer_add(line, character);
    } else {
        buffer_add(line, "'\"$(printf '");
        for (; *character != '\0'; character++)
            buffer_add(line, arena_format(line->arena, "\\%03o", (unsigned char)*character));
        buffer_add(line, "')\"'");
    }
}

void shell_add(struct buffer *line, const char *word)
{
    if (line->bytes.count > 0)
        buffer_add(line, " ");
    /* zsh takes `=name` for a command's path. */
    if (word[0] != '\0' && word[0] != '=' && word[strspn(word, PLAIN)] == '\0') {
        buffer_add(line, word);
        return;
    }
    buffer_add(line, "'");
    while (*word != '\0') {
        uint32_t character = 0;
        const size_t decoded = utf8_decode(word, &character);
        const size_t length = decoded == 0 ? 1 : decoded;
        add_character(line, arena_copy(line->arena, word, length));
        word += length;
    }
    buffer_add(line, "'");
}

void shell_add_below(struct buffer *line, const char *word)
{
    buffer_add(line, " \\\n   ");
    shell_add(line, word);
}
