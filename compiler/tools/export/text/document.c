/* This file builds JSON values with exact texts, and prints them as JSON or YAML. */
#include "compiler/tools/export/text/document.h"

#include <stdarg.h>
#include <stdlib.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/printable.h"

json_t *pack(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_error_t error;
    json_t *value = json_vpack_ex(&error, 0, format, arguments);
    va_end(arguments);
    if (value == NULL && json_error_code(&error) == json_error_invalid_utf8)
        fail("a path, a variable or an argument is not UTF-8, which the target's format needs");
    if (value == NULL)
        fail("cannot build the document: %s", error.text);
    return value;
}

json_t *pack_texts(text_list texts)
{
    json_t *array = pack("[]");
    FOR_EACH(text, texts)
        push(array, pack("s", *text));
    return array;
}

void put(json_t *object, const char *key, json_t *value)
{
    must(json_object_set_new(object, key, value), "build the document");
}

void push(json_t *array, json_t *value)
{
    must(json_array_append_new(array, value), "build the document");
}

const char *document_json(struct arena *arena, json_t *document)
{
    char *text = json_dumps(document, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    if (text == NULL)
        fail("out of memory");
    const char *copy = arena_format(arena, "%s\n", text);
    free(text);
    json_decref(document);
    return copy;
}

/* Always in quotes and in ASCII, so that no reader takes it for a number, a tag or a new line. */
static void add_string(struct buffer *out, const char *text)
{
    buffer_add(out, "\"");
    while (*text != '\0') {
        uint32_t character = 0;
        const size_t length = utf8_decode(text, &character); /* `pack` has checked it */
        if (character == '"' || character == '\\')
            buffer_add(out, "\\");
        if (character >= ' ' && character <= '~')
            buffer_add_bytes(out, text, 1);
        else if (character == '\n')
            buffer_add(out, "\\n");
        else if (character <= UINT16_MAX)
            buffer_add(out, arena_format(out->arena, "\\u%04x", character));
        else
            buffer_add(out, arena_format(out->arena, "\\U%08x", character));
        text += length;
    }
    buffer_add(out, "\"");
}

static void add_scalar(struct buffer *out, const json_t *value)
{
    if (json_is_string(value))
        add_string(out, json_string_value(value));
    else if (json_is_integer(value))
        buffer_add(out, arena_format(out->arena, "%lld", json_integer_value(value)));
    else if (json_is_boolean(value))
        buffer_add(out, json_is_true(value) ? "true" : "false");
    else
        buffer_add(out, json_is_array(value) ? "[]" : "{}");
    buffer_add(out, "\n");
}

static bool is_block(const json_t *value)
{
    return json_object_size(value) > 0 || json_array_size(value) > 0;
}

/* The first line is already indented. */
static void add_value(struct buffer *out, json_t *value, int indent)
{
    if (!is_block(value)) {
        add_scalar(out, value);
        return;
    }
    const char *margin = arena_format(out->arena, "%*s", indent, "");
    for (size_t i = 0; i < json_array_size(value); i++) {
        buffer_add(out, arena_format(out->arena, "%s- ", i == 0 ? "" : margin));
        add_value(out, json_array_get(value, i), indent + 2);
    }
    const char *lead = "";
    for (void *at = json_object_iter(value); at != NULL; at = json_object_iter_next(value, at)) {
        json_t *member = json_object_iter_value(at);
        buffer_add(out, arena_format(out->arena, "%s%s:", lead, json_object_iter_key(at)));
        buffer_add(out, is_block(member) ? arena_format(out->arena, "\n%s  ", margin) : " ");
        add_value(out, member, indent + 2);
        lead = margin;
    }
}

const char *document_yaml(struct arena *arena, json_t *documents)
{
    struct buffer out = {.arena = arena};
    for (size_t i = 0; i < json_array_size(documents); i++) {
        buffer_add(&out, "---\n");
        add_value(&out, json_array_get(documents, i), 0);
    }
    json_decref(documents);
    return buffer_text(&out);
}
