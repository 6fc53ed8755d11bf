/*
 * This file collects the lines of a new policy, and keeps names from the host from becoming rules.
 */
#include "compiler/tools/init/outline.h"

#include <glob.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compiler/front/values/identifier.h"
#include "compiler/tools/learn/propose/format_word.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"

__attribute__((format(printf, 2, 0))) static const char *
format_line(struct arena *arena, const char *format, va_list arguments)
{
    FREEING char *text = NULL;
    if (vasprintf(&text, format, arguments) < 0)
        fail("out of memory");
    return arena_format(arena, "%s", text);
}

bool list_has(const text_list *list, const char *text)
{
    FOR_EACH(item, *list)
        if (strcmp(*item, text) == 0)
            return true;
    return false;
}

void outline_add(struct outline *outline, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *line = format_line(outline->arena, format, arguments);
    va_end(arguments);
    if (!list_has(&outline->lines, line))
        *APPEND(outline->arena, outline->lines) = line;
}

/* A section's opening is the only entry that starts with a newline, or is empty. */
static bool opens_section(const char *line)
{
    return line[0] == '\n' || line[0] == '\0';
}

void outline_section(struct outline *outline, const char *comment)
{
    *APPEND(outline->arena, outline->lines) =
        comment == NULL ? "" : arena_format(outline->arena, "\n# %s", comment);
}

void outline_note(struct outline *outline, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *note =
        format_comment(outline->arena, format_line(outline->arena, format, arguments));
    va_end(arguments);
    if (!list_has(&outline->notes, note))
        *APPEND(outline->arena, outline->notes) = note;
    outline_add(outline, "# %s", note);
}

const char *outline_path(struct outline *outline, const char *path)
{
    const char *root = "";
    const char *rest = path;
    if (path_within(path, outline->workspace) && strcmp(outline->workspace, "/") != 0) {
        root = "$workspace";
        rest += strlen(outline->workspace);
    } else if (path_within(path, outline->home)) {
        root = "~";
        rest += strlen(outline->home);
    }
    const char *word = format_rule_word(outline->arena, rest);
    if (word == NULL || strchr(rest, ':') != NULL) {
        outline_note(outline, "No rule can name %s, so it is left out.", path);
        return NULL;
    }
    const char *whole = arena_format(outline->arena, "%s%s", root, rest);
    return word[0] == '"' ? word_quoted(outline->arena, whole) : whole;
}

void outline_add_path(struct outline *outline, const char *keyword, const char *path)
{
    const char *word = access(path, F_OK) == 0 ? outline_path(outline, path) : NULL;
    if (word != NULL)
        outline_add(outline, "%s %s", keyword, word);
}

const char *outline_text(const struct outline *outline)
{
    struct buffer text = {.arena = outline->arena};
    const char *const *end = outline->lines.items + outline->lines.count;
    FOR_EACH(line, outline->lines)
        if (!opens_section(*line) || (line + 1 < end && !opens_section(line[1])))
            buffer_add(&text, arena_format(outline->arena, "%s\n", *line));
    return buffer_text(&text);
}

const char *variable_value(const char *name)
{
    const char *value = getenv(name);
    return value != NULL && *value != '\0' ? value : NULL;
}

const char *real_path(struct arena *arena, const char *path)
{
    char real[PATH_MAX];
    return realpath(path, real) == NULL ? NULL : arena_format(arena, "%s", real);
}

bool directory_has(struct arena *arena, const char *directory, const char *patterns)
{
    struct buffer escaped = {.arena = arena};
    for (const char *next = directory; *next != '\0'; next++)
        buffer_add(&escaped, arena_format(arena, strchr("*?[\\", *next) ? "\\%c" : "%c", *next));
    char *rest = arena_format(arena, "%s", patterns);
    bool present = false;
    while (rest != NULL && !present) {
        const char *pattern =
            arena_format(arena, "%s/%s", buffer_text(&escaped), strsep(&rest, " "));
        glob_t found;
        present = glob(pattern, GLOB_NOSORT, NULL, &found) == 0;
        globfree(&found);
    }
    return present;
}
