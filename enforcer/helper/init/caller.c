#include "enforcer/helper/init/caller.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* No read crosses a page, since the next may be unmapped. The kernel takes 6 MiB of arguments. */
enum {
    PAGE = 4096,
    MOST_BYTES = 6 << 20
};

struct bytes {
    char *items;
    size_t count;
};

bool caller_read(pid_t caller, uint64_t address, void *bytes, size_t size)
{
    const struct iovec here = {bytes, size};
    const struct iovec there = {(void *)(uintptr_t)address,
                                size}; // NOLINT(performance-no-int-to-ptr)
    return process_vm_readv(caller, &here, 1, &there, 1, 0) == (ssize_t)size;
}

static bool append_text(pid_t caller, uint64_t address, struct bytes *text)
{
    while (text->count < MOST_BYTES) {
        char page[PAGE];
        const size_t size = PAGE - address % PAGE;
        if (!caller_read(caller, address, page, size))
            return false;
        for (size_t i = 0; i < size; i++)
            if ((*PUSH(*text) = page[i]) == '\0')
                return true;
        address += size;
    }
    return false;
}

char *caller_read_text(pid_t caller, uint64_t address)
{
    struct bytes text = {0};
    if (append_text(caller, address, &text))
        return text.items;
    free(text.items);
    return NULL;
}

static const char **index_words(const struct bytes *text, size_t count)
{
    const char **words = allocate((count + 2) * sizeof(*words) + text->count);
    char *word = (char *)(words + count + 2);
    if (count == 0) {
        words[0] = ""; /* as the kernel does, so that there is always a name */
        return words;
    }
    memcpy(word, text->items, text->count);
    for (size_t i = 0; i < count; i++, word += strlen(word) + 1)
        words[i] = word;
    return words;
}

const char **caller_read_words(pid_t caller, uint64_t address)
{
    struct bytes text = {0};
    const char **words = NULL;
    for (size_t count = 0; words == NULL; count++) {
        uint64_t word = 0;
        if (address != 0 &&
            !caller_read(caller, address + count * sizeof(word), &word, sizeof(word)))
            break;
        if (word == 0)
            words = index_words(&text, count);
        else if (!append_text(caller, word, &text))
            break;
    }
    free(text.items);
    return words;
}

/* The caller's `/proc/self` is not init's. Its usual spellings are mapped; others give ELOOP. */
static int open_as(pid_t caller, int directory, const char *path)
{
    static const char *const selves[][2] = {
        {"/proc/self/", ""}, {"/proc/thread-self/", ""}, {"/dev/fd/", "fd/"}};
    for (size_t i = 0; i < COUNT_OF(selves); i++)
        if (strncmp(path, selves[i][0], strlen(selves[i][0])) == 0) {
            FREEING char *const own =
                format_text("/proc/%d/%s%s", caller, selves[i][1], path + strlen(selves[i][0]));
            return open(own, O_PATH | O_CLOEXEC);
        }

    FREEING char *const start = directory == AT_FDCWD
                                    ? format_text("/proc/%d/cwd", caller)
                                    : format_text("/proc/%d/fd/%d", caller, directory);
    if (*path == '\0')
        return open(start, O_PATH | O_CLOEXEC);
    CLOSING const int base = *path == '/' ? -1 : open(start, O_PATH | O_CLOEXEC);
    const struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_MAGICLINKS};
    return (int)syscall(SYS_openat2, base, path, &how, sizeof(how));
}

bool caller_find(pid_t caller, int directory, const char *path, struct program *program)
{
    *program = (struct program){0};
    CLOSING const int file = open_as(caller, directory, path);
    if (file < 0 || fstat(file, &program->status) < 0)
        return false;
    FREEING char *const handle = format_text("/proc/self/fd/%d", file);
    char real[PATH_MAX] = "";
    if (readlink(handle, real, sizeof(real) - 1) < 0) {
        errno = EPERM;
        return false;
    }
    program->path = format_text("%s", real);

    CLOSING const int content =
        S_ISREG(program->status.st_mode) ? open(handle, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (content < 0 || read(content, program->head, sizeof(program->head) - 1) < 0)
        program->head[0] = '\0';
    return true;
}
