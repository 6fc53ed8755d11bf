#include "enforcer/gate/wire/buffer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static size_t in_use;

static bool reserve(struct buffer *buffer, size_t needed)
{
    if (needed <= buffer->capacity)
        return true;
    const size_t capacity = MAX(needed, 2 * buffer->capacity);
    if (capacity - buffer->capacity > BUFFERS_MAX - in_use)
        return false;
    uint8_t *bytes = realloc(buffer->bytes, capacity);
    if (bytes == NULL)
        return false;
    in_use += capacity - buffer->capacity;
    buffer->bytes = bytes;
    buffer->capacity = capacity;
    return true;
}

bool buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size == 0)
        return true;
    if (!reserve(buffer, buffer->size + size))
        return false;
    memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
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
