/*
 * This file implements the bounded reads of a cursor. The gate, init, the signature's check and
 * `ambit learn` parse with it, and it makes no system call.
 */
#include "enforcer/lib/formats/cursor.h"

#include <string.h>

struct cursor cursor_take(struct cursor *cursor, size_t size)
{
    if (cursor->failed || size > cursor->left) {
        *cursor = (struct cursor){.next = cursor->next, .failed = true};
        return *cursor;
    }
    const struct cursor taken = {.next = cursor->next, .left = size};
    cursor->next += size;
    cursor->left -= size;
    return taken;
}

uint32_t cursor_number(struct cursor *cursor, size_t width)
{
    const struct cursor digits = cursor_take(cursor, width);
    uint32_t number = 0;
    for (size_t i = 0; i < digits.left; i++)
        number = number << 8 | digits.next[i];
    return number;
}

struct cursor cursor_vector(struct cursor *cursor, size_t width)
{
    return cursor_take(cursor, cursor_number(cursor, width));
}

bool cursor_finished(const struct cursor *cursor)
{
    return !cursor->failed && cursor->left == 0;
}

bool cursor_is(struct cursor cursor, const char *text)
{
    return cursor.left == strlen(text) && memcmp(cursor.next, text, cursor.left) == 0;
}

bool cursor_skip(struct cursor *cursor, const char *text)
{
    struct cursor rest = *cursor;
    if (!cursor_is(cursor_take(&rest, strlen(text)), text))
        return false;
    *cursor = rest;
    return true;
}

struct cursor cursor_until(struct cursor *cursor, const char *ends, bool quotes)
{
    size_t length = 0;
    for (bool quoted = false; length < cursor->left; length++) {
        const uint8_t byte = cursor->next[length];
        quoted ^= quotes && byte == '"';
        if (!quoted && byte != '\0' && strchr(ends, byte) != NULL)
            break;
    }
    const struct cursor taken = cursor_take(cursor, length);
    if (cursor->left > 0)
        cursor_take(cursor, 1);
    return taken;
}
