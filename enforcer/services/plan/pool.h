/*
 * The memory that a plan lives in. It is shared with the processes forked after `pool_open`, at the
 * same address, so the planner hands its result to init without copying it. Nothing is freed.
 */
#pragma once

#include <stddef.h>

/* Starts a new pool, and drops the one before. */
void pool_open(void);
/* Unmaps the pool in this process, so that it and its later children cannot alter the plan. */
void pool_close(void);

void *pool_alloc(size_t size);
void *pool_copy(const void *bytes, size_t size);
char *pool_text(const char *text);
/* `directory`, a slash, and the first `length` bytes of `name`. */
char *pool_join(const char *directory, const char *name, size_t length);
