/*
 * The pool is the memory that a plan lives in. Nothing in it is freed, until all of it is. The
 * planner calls it with the caller's right to read files, and `ambit` with its user's.
 */
#pragma once

#include <stddef.h>

/* Starts a new pool, and drops the one before. */
void pool_open(void);

/* How many more bytes it can give. */
size_t pool_room(void);

void *pool_alloc(size_t size);
void *pool_copy(const void *bytes, size_t size);
char *pool_text(const char *text);
/* `directory`, a slash, and the first `length` bytes of `name`. */
char *pool_join(const char *directory, const char *name, size_t length);
