/* The one bounded reader of hostile bytes. A read past the end gives zeros and sets `failed`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cursor {
    const uint8_t *next;
    size_t left;
    bool failed;
};

/* The next `size` bytes, as a cursor of their own. */
struct cursor cursor_take(struct cursor *cursor, size_t size);
/* A big-endian number of `width` bytes, at most 4. */
uint32_t cursor_number(struct cursor *cursor, size_t width);
/* A length of `width` bytes, and then that many bytes. */
struct cursor cursor_vector(struct cursor *cursor, size_t width);
/* Whether every read succeeded and nothing is left. */
bool cursor_finished(const struct cursor *cursor);
