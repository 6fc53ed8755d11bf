/* This file parses refs as gitrepository-layout(5) and git-check-ref-format(1) describe them. */
#include "compiler/tools/changes/git/refs.h"

#include <string.h>

#include "compiler/base/text.h"
#include "enforcer/lib/formats/changes/record.h"

#define SYMBOLIC "ref: "

/* To `git update-ref`, a name that is all zeros means deletion. */
bool is_object_name(const char *text)
{
    return (is_hexadecimal(text, SHA1_DIGITS) || is_hexadecimal(text, SHA256_DIGITS)) &&
           text[strspn(text, "0")] != '\0';
}

bool is_ref_name(const char *name)
{
    static const char *const forbidden[] = {"..", "/.", ".lock/", "@{"};
    for (const unsigned char *at = (const unsigned char *)name; *at != '\0'; at++)
        if (*at <= ' ' || strchr("\177~^:?*[\\", *at) != NULL)
            return false;
    for (size_t i = 0; i < COUNT_OF(forbidden); i++)
        if (strstr(name, forbidden[i]) != NULL)
            return false;
    return has_prefix(name, "refs/") && is_plain_path(name) && !has_suffix(name, ".") &&
           !has_suffix(name, ".lock") && !has_prefix(name, "refs/heads/-");
}

const char *ref_target(const char *value)
{
    return value != NULL && has_prefix(value, SYMBOLIC) ? value + strlen(SYMBOLIC) : NULL;
}

const char *ref_parse_loose(struct arena *arena, const char *text)
{
    const char *value = arena_copy(arena, text, strcspn(text, "\n"));
    const char *target = ref_target(value);
    return (target == NULL ? is_object_name(value) : is_ref_name(target)) ? value : REF_DAMAGED;
}

bool ref_parse_packed(struct arena *arena, const char *text, text_map *refs)
{
    char *cursor = arena_copy(arena, text, strlen(text));
    const char *end = cursor + strlen(text);
    for (char *line; (line = take_field(&cursor, end, '\n')) != NULL;) {
        if (line[0] == '#' || line[0] == '^') /* the header, or what a tag points to */
            continue;
        const char *object = strsep(&line, " ");
        if (line == NULL || !is_object_name(object) || !has_prefix(line, "refs/"))
            return false;
        text_map_add(arena, refs, line, object);
    }
    return true;
}

text_map ref_parse_log(struct arena *arena, const char *text)
{
    text_map objects = {0};
    char *cursor = arena_copy(arena, text, strlen(text));
    const char *end = cursor + strlen(text);
    for (char *line; (line = take_field(&cursor, end, '\n')) != NULL;) {
        strsep(&line, " ");
        const char *object = strsep(&line, " ");
        if (object != NULL && is_object_name(object))
            text_map_add(arena, &objects, object, object);
    }
    return objects;
}
