/*
 * A cursor is a bounded reader of hostile bytes. A read past the end gives zeros and sets `failed`.
 * The gate, init, the signature's check and `ambit learn` parse with it, and it makes no system
 * call.
 */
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

/* Whether what is left is exactly this text. */
bool cursor_is(struct cursor cursor, const char *text);
/* Takes the text, which must not be empty, if it comes next. Otherwise nothing changes. */
bool cursor_skip(struct cursor *cursor, const char *text);
/* Takes all up to the first of `ends`, which is dropped. With `quotes`, none counts within "". */
struct cursor cursor_until(struct cursor *cursor, const char *ends, bool quotes);
