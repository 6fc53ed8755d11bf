/*
 * This file is a strict JSON parser that reuses its memory from one line to the next. It also knows
 * the escapes that a record's texts have beyond those of JSON.
 */
#include "compiler/base/log/log_value.h"

#include <ctype.h>
#include <stdlib.h>

#include "compiler/base/text.h"
#include "enforcer/lib/base/printable.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/lib/formats/json.h"

enum {
    MOST_DEPTH = 32,
    MOST_MEMBERS = 256, /* of an object, since each key is compared with those before it */
    MOST_VALUES = 1 << 18,
    FIRST_CAPACITY = 64
};

/* Strings are decoded in place, in a copy of the line that ends with a NUL. */
struct cursor {
    struct value_parser *parser;
    char *at;
    size_t count;
};

static bool parse_value(struct cursor *cursor, const char *key, size_t length, int depth);

static bool takes(struct cursor *cursor, char character)
{
    while (*cursor->at <= ' ' && *cursor->at != '\0' && strchr(" \t\r\n", *cursor->at) != NULL)
        cursor->at++;
    const bool found = *cursor->at == character;
    cursor->at += found && character != '\0';
    return found;
}

/* Reads `\uXXXX`. Returns 0, which no text may hold either, for anything else. */
static uint32_t take_code_unit(struct cursor *cursor)
{
    char digits[5] = "";
    if (strncmp(cursor->at, "\\u", 2) != 0)
        return 0;
    for (size_t i = 0; i < 4; i++)
        if (!isxdigit((unsigned char)(digits[i] = cursor->at[2 + i])))
            return 0;
    cursor->at += 6;
    return (uint32_t)strtoul(digits, NULL, 16);
}

static char *put_character(char *out, uint32_t code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    const int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(leads[more] | code >> 6 * more);
    for (int i = more; i-- > 0;)
        *out++ = (char)(0x80 | (code >> 6 * i & 0x3f));
    return out;
}

/* Returns the end of what it has written, or NULL. */
static char *take_escape(struct cursor *cursor, char *out)
{
    static const char letters[] = "\"\\/bfnrt";
    const char *letter = cursor->at[1] == '\0' ? NULL : strchr(letters, cursor->at[1]);
    if (letter != NULL) {
        cursor->at += 2;
        return put_character(out, (uint8_t) "\"\\/\b\f\n\r\t"[letter - letters]);
    }
    const uint32_t first = take_code_unit(cursor);
    if (first < 0xd800 || first > 0xdfff)
        return first == 0 ? NULL : put_character(out, first);
    const uint32_t second = take_code_unit(cursor);
    if (first >= 0xdc00 || second < 0xdc00 || second > 0xdfff)
        return NULL;
    return put_character(out, 0x10000 + ((first - 0xd800) << 10 | (second - 0xdc00)));
}

/* Eight bytes at a time: whether any is a quote, a backslash, a control or not ASCII. */
static char *skip_plain_bytes(char *at)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    for (uint64_t word;; at += sizeof(word)) {
        memcpy(&word, at, sizeof(word));
        const uint64_t special = (word | (word - ones * ' ') | ((word ^ ones * '"') - ones) |
                                  ((word ^ ones * '\\') - ones)) &
                                 ones * 0x80;
        if (special != 0)
            return at + __builtin_ctzll(special) / 8;
    }
}

/* The opening quote has been taken. Returns the text, or NULL. */
static const char *take_text(struct cursor *cursor, size_t *length)
{
    const char *const text = cursor->at;
    char *out = cursor->at = skip_plain_bytes(cursor->at);
    while (out != NULL && *cursor->at != '"') {
        uint32_t code = 0;
        const size_t size = utf8_decode(cursor->at, &code);
        if (size == 0 || code < ' ')
            return NULL;
        if (code != '\\')
            cursor->at += size;
        out = code == '\\' ? take_escape(cursor, out) : put_character(out, code);
    }
    if (out == NULL)
        return NULL;
    cursor->at++;
    *out = '\0';
    *length = (size_t)(out - text);
    return text;
}

static bool take_digits(struct cursor *cursor)
{
    const char *const start = cursor->at;
    while (*cursor->at >= '0' && *cursor->at <= '9')
        cursor->at++;
    return cursor->at > start;
}

static bool take_number(struct cursor *cursor, struct value *value)
{
    const bool is_negative = *cursor->at == '-';
    const char *const digits = cursor->at += is_negative;
    if (!take_digits(cursor) || (*digits == '0' && cursor->at > digits + 1))
        return false;
    const char *const end = cursor->at;
    if (*cursor->at == '.' && (cursor->at++, !take_digits(cursor)))
        return false;
    if (*cursor->at == 'e' || *cursor->at == 'E') {
        cursor->at += 1 + (cursor->at[1] == '+' || cursor->at[1] == '-');
        return take_digits(cursor);
    }
    if (cursor->at != end)
        return true;
    int64_t number = 0;
    for (const char *digit = digits; digit < end; digit++)
        if (__builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, *digit - '0', &number))
            return false;
    value->type = VALUE_INTEGER;
    value->number = is_negative ? 0 : (uint64_t)number;
    return true;
}

static bool take_scalar(struct cursor *cursor, struct value *value)
{
    static const char *const words[] = {
        [VALUE_OTHER] = "null", [VALUE_FALSE] = "false", [VALUE_TRUE] = "true"};
    size_t length = 0;
    if (takes(cursor, '"')) {
        value->type = VALUE_TEXT;
        value->text = take_text(cursor, &length);
        return value->text != NULL;
    }
    for (size_t type = 0; type < COUNT_OF(words) && *cursor->at > '9'; type++)
        if (strncmp(cursor->at, words[type], strlen(words[type])) == 0) {
            cursor->at += strlen(words[type]);
            value->type = (enum value_type)type;
            return true;
        }
    return take_number(cursor, value);
}

static bool is_repeated(const struct value *object, const struct value *last)
{
    for (const struct value *member = object + 1; member < last; member += member->extent)
        if (member->key_head == last->key_head && strcmp(member->key, last->key) == 0)
            return true;
    return false;
}

static bool take_members(struct cursor *cursor, size_t object, int depth)
{
    if (takes(cursor, '}'))
        return true;
    for (size_t members = 0; members < MOST_MEMBERS; members++) {
        const size_t index = cursor->count;
        size_t length = 0;
        const char *key = takes(cursor, '"') ? take_text(cursor, &length) : NULL;
        if (key == NULL || !takes(cursor, ':') || !parse_value(cursor, key, length, depth + 1) ||
            is_repeated(&cursor->parser->values[object], &cursor->parser->values[index]))
            return false;
        if (!takes(cursor, ','))
            return takes(cursor, '}');
    }
    return false;
}

static bool take_items(struct cursor *cursor, int depth)
{
    if (takes(cursor, ']'))
        return true;
    while (parse_value(cursor, "", 0, depth + 1))
        if (!takes(cursor, ','))
            return takes(cursor, ']');
    return false;
}

static bool make_room(struct value_parser *parser)
{
    const size_t capacity = parser->capacity == 0 ? FIRST_CAPACITY : 2 * parser->capacity;
    struct value *values =
        capacity > MOST_VALUES ? NULL : realloc(parser->values, capacity * sizeof(*values));
    if (values == NULL)
        return false;
    parser->values = values;
    parser->capacity = capacity;
    return true;
}

static bool parse_value(struct cursor *cursor, const char *key, size_t length, int depth)
{
    struct value_parser *parser = cursor->parser;
    const size_t index = cursor->count++;
    if (depth > MOST_DEPTH || (index == parser->capacity && !make_room(parser)))
        return false;
    struct value *value = &parser->values[index];
    *value = (struct value){.extent = 1, .key_head = key_head(key, length), .key = key, .text = ""};
    if (takes(cursor, '{'))
        value->type = VALUE_OBJECT;
    else if (takes(cursor, '['))
        value->type = VALUE_ARRAY;
    else
        return take_scalar(cursor, value);
    const bool is_whole = value->type == VALUE_OBJECT ? take_members(cursor, index, depth)
                                                      : take_items(cursor, depth);
    parser->values[index].extent = (uint32_t)(cursor->count - index);
    return is_whole;
}

const struct value *value_parse(struct value_parser *parser, const char *bytes, size_t size)
{
    const size_t padding = sizeof(uint64_t); /* for `skip_plain_bytes` */
    if (parser->room < size + padding) {
        free(parser->texts);
        parser->room = 2 * (size + padding);
        parser->texts = allocate(parser->room);
    }
    memset(mempcpy(parser->texts, bytes, size), 0, padding);
    struct cursor cursor = {parser, parser->texts, 0};
    const bool is_whole =
        parse_value(&cursor, "", 0, 0) && takes(&cursor, '\0') && cursor.at == parser->texts + size;
    return is_whole ? parser->values : NULL;
}

void value_parser_free(struct value_parser *parser)
{
    free(parser->values);
    free(parser->texts);
    *parser = (struct value_parser){0};
}

/* The parser gets all the room that it can need, so it never touches the heap. */
const struct value *value_of(struct arena *arena, const json_t *object)
{
    FREEING char *const text = json_dumps(object, JSON_COMPACT);
    if (text == NULL)
        return NULL;
    const size_t size = strlen(text);
    struct value_parser parser = {.capacity = size / 2 + 1, .room = size + sizeof(uint64_t)};
    parser.values = arena_alloc(arena, parser.capacity, sizeof(*parser.values));
    parser.texts = arena_alloc(arena, parser.room, 1);
    return value_parse(&parser, text, size);
}

const char *log_text_decoded(struct arena *arena, const char *text)
{
    if (strchr(text, '\\') == NULL)
        return text;
    char *const decoded = arena_alloc(arena, strlen(text) + 1, 1);
    for (char *out = decoded; *text != '\0'; out++) {
        if (has_prefix(text, "\\x") && isxdigit((uint8_t)text[2]) && isxdigit((uint8_t)text[3])) {
            *out = (char)strtoul((char[]){text[2], text[3], '\0'}, NULL, 16);
            text += strlen("\\xNN");
        } else {
            *out = *text;
            text += has_prefix(text, "\\\\") ? 2 : 1;
        }
    }
    return decoded;
}

const char *log_text_encoded(struct arena *arena, const char *text)
{
    json_t *value = json_text(text);
    const char *encoded = arena_format(arena, "%s", json_string_value(value));
    json_decref(value);
    return encoded;
}
