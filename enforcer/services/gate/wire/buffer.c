/*
 * This file grows and shrinks buffers within their common bound. It runs in the gate, which has no
 * privilege.
 */
#include "enforcer/services/gate/wire/buffer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    ANSWERS_RESERVE = 1 << 20
};

static size_t in_use;

static bool reserve(struct buffer *buffer, size_t needed, size_t bound)
{
    if (needed <= buffer->capacity)
        return true;
    const size_t capacity = MAX(needed, 2 * buffer->capacity);
    if (in_use + capacity - buffer->capacity > bound)
        return false;
    uint8_t *bytes = realloc(buffer->bytes, capacity);
    if (bytes == NULL)
        return false;
    in_use += capacity - buffer->capacity;
    buffer->bytes = bytes;
    buffer->capacity = capacity;
    return true;
}

static bool append(struct buffer *buffer, const void *bytes, size_t size, size_t bound)
{
    if (size == 0)
        return true;
    if (!reserve(buffer, buffer->size + size, bound))
        return false;
    memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
    return true;
}

bool buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    return append(buffer, bytes, size, BUFFERS_MAX);
}

bool buffer_append_answer(struct buffer *buffer, const void *bytes, size_t size)
{
    return append(buffer, bytes, size, BUFFERS_MAX + ANSWERS_RESERVE);
}

bool buffer_replace(struct buffer *buffer, size_t at, size_t size, const struct buffer *with)
{
    if (!reserve(buffer, buffer->size - size + with->size, BUFFERS_MAX))
        return false;
    memmove(buffer->bytes + at + with->size, buffer->bytes + at + size, buffer->size - at - size);
    memcpy(buffer->bytes + at, with->bytes, with->size);
    buffer->size = buffer->size - size + with->size;
    return true;
}

void buffer_drop(struct buffer *buffer, size_t size)
{
    buffer->size -= size;
    if (buffer->size == 0)
        buffer_free(buffer);
    else
        memmove(buffer->bytes, buffer->bytes + size, buffer->size);
}

void buffer_free(struct buffer *buffer)
{
    in_use -= buffer->capacity;
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}
