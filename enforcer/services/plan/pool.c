/*
 * This file allocates a plan's memory from one private mapping. The planner calls it with the
 * caller's right to read files, and `ambit` with its user's.
 */
#include "enforcer/services/plan/pool.h"

#include <string.h>
#include <sys/mman.h>

#include "enforcer/lib/base/fail.h"

/* Address space only: a page costs memory once it is touched. */
enum {
    POOL_SIZE = 128 << 20,
    ALIGNMENT = 8
};

static char *pool;
static size_t used;

void pool_open(void)
{
    if (pool != NULL)
        must(munmap(pool, POOL_SIZE), "unmap the plan");
    used = 0;
    pool = mmap(NULL, POOL_SIZE, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pool == MAP_FAILED)
        fail("cannot map memory for the plan: %m");
}

size_t pool_room(void)
{
    return POOL_SIZE - used;
}

void *pool_alloc(size_t size)
{
    if (size > pool_room())
        fail("the policy's paths and wildcards match too many files; name their directories");
    void *memory = pool + used;
    used += (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    return memory;
}

void *pool_copy(const void *bytes, size_t size)
{
    return size == 0 ? NULL : memcpy(pool_alloc(size), bytes, size);
}

char *pool_text(const char *text)
{
    return pool_copy(text, strlen(text) + 1);
}

char *pool_join(const char *directory, const char *name, size_t length)
{
    const size_t start = strcmp(directory, "/") == 0 ? 0 : strlen(directory);
    char *path = pool_alloc(start + length + 2);
    *(char *)mempcpy(path, directory, start) = '/';
    *(char *)mempcpy(path + start + 1, name, length) = '\0';
    return path;
}
