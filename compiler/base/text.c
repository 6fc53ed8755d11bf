/* This file builds, compares and converts strings in the arena. */
#include "compiler/base/text.h"

#include <string.h>

#include "enforcer/lib/base/printable.h"

void buffer_add_bytes(struct buffer *buffer, const char *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *APPEND(buffer->arena, buffer->bytes) = bytes[i];
}

void buffer_add(struct buffer *buffer, const char *text)
{
    buffer_add_bytes(buffer, text, strlen(text));
}

char *buffer_text(const struct buffer *buffer)
{
    const size_t count = buffer->bytes.count;
    return arena_copy(buffer->arena, count > 0 ? buffer->bytes.items : "", count);
}

bool has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool has_suffix(const char *text, const char *suffix)
{
    const size_t length = strlen(text);
    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

int compare_texts_at(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static char *with_letters_moved(struct arena *arena, const char *text, char from, char to)
{
    char *copy = arena_copy(arena, text, strlen(text));
    for (char *next = copy; *next != '\0'; next++)
        if (*next >= from && *next <= from + ('z' - 'a'))
            *next = (char)(*next - from + to);
    return copy;
}

char *lower_case(struct arena *arena, const char *text)
{
    return with_letters_moved(arena, text, 'A', 'a');
}

char *upper_case(struct arena *arena, const char *text)
{
    return with_letters_moved(arena, text, 'a', 'A');
}

const char *shown(struct arena *arena, const char *text)
{
    const size_t size = (strlen(text) + 2) * strlen("\\xNN");
    return printable(text, arena_alloc(arena, size, 1), size);
}

/* The fence has more backticks than the text has in a row. */
const char *markdown_code(struct arena *arena, const char *text)
{
    text = shown(arena, text);
    const char *fence = "`";
    while (strstr(text, fence) != NULL)
        fence = arena_format(arena, "%s`", fence);
    const char *space = fence[1] != '\0' ? " " : "";
    return arena_format(arena, "%s%s%s%s%s", fence, space, text, space, fence);
}

void texts_reopen(struct arena *arena, struct policy *policy)
{
    const struct policy before = *policy;
    policy->texts.items = NULL;
    policy->texts.count = 0;
    FOR_EACH(byte, before.texts)
        *APPEND(arena, policy->texts) = *byte;
}

text_id texts_add(struct arena *arena, struct policy *policy, const char *text)
{
    if (policy->texts.count == 0)
        *APPEND(arena, policy->texts) = '\0';
    if (*text == '\0')
        return 0;

    const text_id id = (text_id)policy->texts.count;
    do {
        *APPEND(arena, policy->texts) = *text;
    } while (*text++ != '\0');
    return id;
}
