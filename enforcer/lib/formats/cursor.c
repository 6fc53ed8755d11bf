#include "enforcer/lib/formats/cursor.h"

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
