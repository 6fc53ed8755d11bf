/* Memory, whole files and descriptors: the few helpers that the C library lacks. */
#include "enforcer/lib/base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"

void close_owned(const int *descriptor)
{
    const int error = errno;
    if (*descriptor >= 0)
        close(*descriptor);
    errno = error;
}

void free_owned(const void *pointer_to_pointer)
{
    free(*(void *const *)pointer_to_pointer);
}

static void *present(void *memory)
{
    if (memory == NULL)
        fail("out of memory");
    return memory;
}

/* The capacity is not stored: it is the power of two at or above the count. */
void *grow(void *items, size_t count, size_t size)
{
    if ((count & (count - 1)) != 0)
        return items;
    return present(reallocarray(items, count == 0 ? 1 : 2 * count, size));
}

void *allocate(size_t size)
{
    return present(calloc(1, size));
}

char *format_text(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return present(length < 0 ? NULL : text);
}

char *read_all(int descriptor, size_t limit, size_t *size)
{
    size_t capacity = 16 << 10;
    char *bytes = present(malloc(capacity));
    for (*size = 0; *size <= limit;) {
        if (*size == capacity - 1) {
            capacity *= 2;
            bytes = present(realloc(bytes, capacity));
        }
        const ssize_t got = read(descriptor, bytes + *size, capacity - 1 - *size);
        if (got < 0)
            break;
        *size += (size_t)got;
        bytes[*size] = '\0';
        if (got == 0)
            return bytes;
        errno = EFBIG;
    }
    free(bytes);
    return NULL;
}

char *read_text_at(int directory, const char *path)
{
    CLOSING const int file = openat(directory, path, O_RDONLY | O_CLOEXEC);
    size_t size = 0;
    return file < 0 ? NULL : read_all(file, 64 << 20, &size);
}

int write_all(int descriptor, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t written = write(descriptor, (const char *)bytes + done, size - done);
        if (written < 0)
            return -1;
        done += (size_t)written;
    }
    return 0;
}

int write_text_at(int directory, const char *path, const char *text)
{
    CLOSING const int file = openat(directory, path, O_WRONLY | O_CLOEXEC);
    return file < 0 ? -1 : write_all(file, text, strlen(text));
}

uint64_t read_number_at(int directory, const char *path, const char *key)
{
    FREEING char *const text = read_text_at(directory, path);
    char *rest = text;
    for (const char *line; (line = strsep(&rest, "\n")) != NULL;)
        if (strncmp(line, key, strlen(key)) == 0)
            return strtoull(line + strlen(key), NULL, 10);
    return 0;
}

void keep_descriptors(const int *kept, size_t count)
{
    for (int from = STDERR_FILENO + 1;;) {
        int next = INT_MAX;
        for (size_t i = 0; i < count; i++)
            if (kept[i] >= from && kept[i] < next)
                next = kept[i];
        if (next > from)
            must(syscall(SYS_close_range, (unsigned)from, (unsigned)next - 1, 0),
                 "close descriptors");
        if (next == INT_MAX)
            return;
        from = next + 1;
    }
}

int64_t now_ms(void)
{
    struct timespec now;
    must(clock_gettime(CLOCK_MONOTONIC, &now), "read the clock");
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

bool path_within(const char *path, const char *tree)
{
    const size_t length = strcmp(tree, "/") == 0 ? 0 : strlen(tree);
    return strncmp(path, tree, length) == 0 &&
           (path[length] == '/' || (path[length] == '\0' && length > 0));
}
