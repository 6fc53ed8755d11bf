/*
 * A buffer holds bytes that are kept for a peer. All buffers together share one bound, and an empty
 * one holds no memory. It runs in the gate, which has no privilege.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    BUFFERS_MAX = 32 << 20
};

#define BUFFERS_FULL                                                                               \
    "the gate's 32 MiB of buffers are full; keep fewer connections in the middle of a message"

struct buffer {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
};

/* Returns false, and changes nothing, if the bound would be passed. */
bool buffer_append(struct buffer *buffer, const void *bytes, size_t size);
/* The same with a reserve beyond the bound, so that a full gate can still say that it is full. */
bool buffer_append_answer(struct buffer *buffer, const void *bytes, size_t size);
/* Puts the bytes of `with` in place of `size` bytes from `at`. It fails as appending does. */
bool buffer_replace(struct buffer *buffer, size_t at, size_t size, const struct buffer *with);
/* Removes the first `size` bytes. */
void buffer_drop(struct buffer *buffer, size_t size);
void buffer_free(struct buffer *buffer);
