/*
 * The compiler takes all its memory from one arena, which is freed at once. Running out of memory
 * ends the program with status 2.
 */
#pragma once

#include <stddef.h>

struct arena {
    struct arena_block *blocks;
};

/* Zeroed, and aligned for any type. */
void *arena_alloc(struct arena *arena, size_t count, size_t size);
char *arena_copy(struct arena *arena, const char *text, size_t length);
char *arena_format(struct arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void arena_free(struct arena *arena);
/* The same, but one block is kept, for an arena that is emptied millions of times. */
void arena_clear(struct arena *arena);

/* Returns `items`, or a larger copy, with room for a record at index `count`. For APPEND only. */
void *arena_grow(struct arena *arena, const void *items, size_t count, size_t size);

/*
 * Adds a zeroed record to anything with `items` and `count` that only APPEND has filled, and gives
 * its address, which holds until the next APPEND to that table.
 */
#define APPEND(arena, table)                                                                       \
    ((table).items = arena_grow(arena, (table).items, (table).count, sizeof(*(table).items)),      \
     (__typeof__(((void)0, *(table).items)) *)&(table).items[(table).count++])
