/* Small wrappers over the C library. Those that return no error fail the run instead. */
#pragma once

#include "enforcer/lib/bundle/policy.h"

/* The variable owns its descriptor, or its memory, until it goes out of scope. */
#define CLOSING __attribute__((cleanup(close_owned)))
#define FREEING __attribute__((cleanup(free_owned)))
void close_owned(const int *descriptor);
void free_owned(const void *pointer_to_pointer);

/* Adds a record to anything with heap `items` and a `count`, and gives its address. */
#define PUSH(list)                                                                                 \
    ((list).items = grow((list).items, (list).count, sizeof(*(list).items)),                       \
     &(list).items[(list).count++])
#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
    }
void *grow(void *items, size_t count, size_t size);
void *allocate(size_t size);
char *format_text(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Reads to the end, and adds a NUL. Returns NULL with errno set, to EFBIG beyond `limit` bytes. */
char *read_all(int descriptor, size_t limit, size_t *size);
char *read_text_at(int directory, const char *path);
/* These return -1 with errno set. */
int write_all(int descriptor, const void *bytes, size_t size);
int write_text_at(int directory, const char *path, const char *text);

/* The number that follows `key` at the start of a line of the file; 0 if there is none. */
uint64_t read_number_at(int directory, const char *path, const char *key);

/* Closes every descriptor above 2 that is not listed. Negative entries are ignored. */
void keep_descriptors(const int *kept, size_t count);

/* Milliseconds on a clock that never goes back. */
int64_t now_ms(void);

/* Whether `path` is `tree` or lies beneath it. Both are in normal form. */
bool path_within(const char *path, const char *tree);
