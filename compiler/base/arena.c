/* This file implements the arena as a list of blocks, and the tables that grow in it. */
#include "compiler/base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/base/status.h"

enum {
    BLOCK_SIZE = 64 << 10,
    FIRST_CAPACITY = 8
};

struct arena_block {
    struct arena_block *next;
    size_t used;
    size_t size;
    alignas(max_align_t) unsigned char bytes[];
};

static _Noreturn void out_of_memory(void)
{
    (void)fputs("ambit: out of memory\n", stderr);
    exit(STATUS_CANNOT_ANSWER);
}

static void add_block(struct arena *arena, size_t size)
{
    struct arena_block *block = calloc(1, sizeof(*block) + size);
    if (block == NULL)
        out_of_memory();
    block->next = arena->blocks;
    block->size = size;
    arena->blocks = block;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    size_t total = 0;
    if (__builtin_mul_overflow(count, size, &total) || total > (size_t)1 << 40)
        out_of_memory();
    total = (total + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (arena->blocks == NULL || arena->blocks->size - arena->blocks->used < total)
        add_block(arena, total > BLOCK_SIZE ? total : BLOCK_SIZE);

    void *memory = arena->blocks->bytes + arena->blocks->used;
    arena->blocks->used += total;
    return memory;
}

char *arena_copy(struct arena *arena, const char *text, size_t length)
{
    return memcpy(arena_alloc(arena, length + 1, 1), text, length);
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        out_of_memory();
    char *copy = arena_copy(arena, text, (size_t)length);
    free(text);
    return copy;
}

void arena_free(struct arena *arena)
{
    while (arena->blocks != NULL) {
        struct arena_block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
}

void arena_clear(struct arena *arena)
{
    struct arena_block *kept = arena->blocks;
    if (kept == NULL)
        return;
    arena_free(&(struct arena){kept->next});
    memset(kept->bytes, 0, kept->used);
    kept->next = NULL;
    kept->used = 0;
}

/* The capacity is not stored: it is the next power of two, and at least FIRST_CAPACITY. */
void *arena_grow(struct arena *arena, const void *items, size_t count, size_t size)
{
    if (count == 0)
        return arena_alloc(arena, FIRST_CAPACITY, size);
    if (count < FIRST_CAPACITY || (count & (count - 1)) != 0)
        return (void *)items;
    return memcpy(arena_alloc(arena, 2 * count, size), items, count * size);
}
