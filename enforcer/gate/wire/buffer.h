/* Bytes kept for a peer. All buffers together share one bound, and an empty one holds no memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    BUFFERS_MAX = 32 << 20
};

struct buffer {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
};

/* Returns false, and changes nothing, if the bound would be passed. */
bool buffer_append(struct buffer *buffer, const void *bytes, size_t size);
/* Removes the first `size` bytes. */
void buffer_drop(struct buffer *buffer, size_t size);
void buffer_free(struct buffer *buffer);
