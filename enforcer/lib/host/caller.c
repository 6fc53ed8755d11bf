/*
 * This file reads another process's memory, and resolves paths as that process would. Init calls it
 * with the workload's rights, and `ambit learn` with its user's.
 */
#include "enforcer/lib/host/caller.h"
#include "enforcer/lib/host/file_status.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* No read crosses a page, since the next may be unmapped. The kernel takes 6 MiB of arguments. */
enum {
    PAGE = 4096,
    MOST_BYTES = 6 << 20,
    MOST_LINKS = 40
};

/* The page last read. Arguments, and the pointers to them, mostly lie side by side. */
struct window {
    pid_t caller;
    bool filled;
    uint64_t start;
    char page[PAGE];
};

struct bytes {
    char *items;
    size_t count;
};

bool caller_read(pid_t caller, uint64_t address, void *bytes, size_t size)
{
    const struct iovec here = {bytes, size};
    const struct iovec there = {(void *)(uintptr_t)address, size};
    const ssize_t got = process_vm_readv(caller, &here, 1, &there, 1, 0);
    if (got >= 0 || errno != ENOSYS)
        return got == (ssize_t)size;
    /* gVisor lacks that call, and `openat2`. */
    FREEING char *const path = format_text("/proc/%d/mem", caller);
    CLOSING const int memory = open(path, O_RDONLY | O_CLOEXEC);
    return memory >= 0 && pread(memory, bytes, size, (off_t)address) == (ssize_t)size;
}

bool caller_write(pid_t caller, uint64_t address, const void *bytes, size_t size)
{
    const struct iovec here = {(void *)bytes, size};
    const struct iovec there = {(void *)(uintptr_t)address, size};
    return process_vm_writev(caller, &here, 1, &there, 1, 0) == (ssize_t)size;
}

static bool read_byte(struct window *window, uint64_t address, char *byte)
{
    const uint64_t start = address - address % PAGE;
    if (!window->filled || window->start != start)
        window->filled = caller_read(window->caller, start, window->page, PAGE);
    window->start = start;
    *byte = window->page[address % PAGE];
    return window->filled;
}

static bool read_pointer(struct window *window, uint64_t address, uint64_t *pointer)
{
    for (size_t i = 0; i < sizeof(*pointer); i++)
        if (!read_byte(window, address + i, (char *)pointer + i))
            return false;
    return true;
}

static bool append_text(struct window *window, uint64_t address, struct bytes *text)
{
    char byte = '\0';
    while (text->count < MOST_BYTES && read_byte(window, address++, &byte)) {
        *PUSH(*text) = byte;
        if (byte == '\0')
            return true;
    }
    return false;
}

char *caller_read_text(pid_t caller, uint64_t address)
{
    struct bytes text = {0};
    struct window window = {.caller = caller};
    if (append_text(&window, address, &text))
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
    struct window pointers = {.caller = caller};
    struct window texts = {.caller = caller};
    const char **words = NULL;
    for (size_t count = 0; words == NULL; count++) {
        uint64_t word = 0;
        if (address != 0 && !read_pointer(&pointers, address + count * sizeof(word), &word))
            break;
        if (word == 0)
            words = index_words(&text, count);
        else if (!append_text(&texts, word, &text))
            break;
    }
    free(text.items);
    return words;
}

struct lookup {
    pid_t caller;
    int links_left;
};

static int open_from(struct lookup *lookup, int base, const char *path);

/* The kernel would follow `/proc/self` to init, so links are followed here. */
static int open_name(struct lookup *lookup, int directory, const char *name)
{
    char target[PATH_MAX] = "";
    struct statfs holder;
    if (readlinkat(directory, name, target, sizeof(target) - 1) < 0)
        return openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (--lookup->links_left < 0) {
        errno = ELOOP;
        return -1;
    }
    if (fstatfs(directory, &holder) < 0 || holder.f_type != PROC_SUPER_MAGIC)
        return open_from(lookup, directory, target);
    if (strcmp(name, "self") == 0)
        (void)snprintf(target, sizeof(target), "%d", lookup->caller);
    else if (strcmp(name, "thread-self") == 0)
        (void)snprintf(target, sizeof(target), "%d/task/%d", lookup->caller, lookup->caller);
    else if (strncmp(target, "self/", 5) != 0) /* it leads to an open file, not to a path */
        return openat(directory, name, O_PATH | O_CLOEXEC);
    return open_from(lookup, directory, target);
}

static int open_resolving(int base, const char *path, uint64_t resolve)
{
    const struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = resolve};
    return (int)syscall(SYS_openat2, base, path, &how, sizeof(how));
}

/*
 * Only the links in /proc lead the caller and this process to different files. Without those that
 * lead to an open file, a path can get out of /proc again only by `..`, and so comes to one place.
 */
static int open_through_plain_links(int base, const char *path)
{
    struct statfs holder;
    const int file = open_resolving(base, path, RESOLVE_NO_MAGICLINKS);
    if (file >= 0 && fstatfs(file, &holder) == 0 && holder.f_type != PROC_SUPER_MAGIC)
        return file;
    close_owned(&file);
    return -1;
}

static int open_from(struct lookup *lookup, int base, const char *path)
{
    int file = open_resolving(base, path, RESOLVE_NO_SYMLINKS);
    if (file >= 0 || (errno != ELOOP && errno != ENOSYS))
        return file;
    if (errno == ELOOP && (file = open_through_plain_links(base, path)) >= 0)
        return file;

    FREEING char *const names = format_text("%s", path);
    char *rest = NULL;
    file = openat(base, *path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
    for (const char *name = strtok_r(names, "/", &rest); name != NULL && file >= 0;
         name = strtok_r(NULL, "/", &rest)) {
        CLOSING const int directory = file;
        file = open_name(lookup, directory, name);
    }
    return file;
}

static int open_as(pid_t caller, int directory, const char *path)
{
    struct lookup lookup = {caller, MOST_LINKS};
    if (*path == '/')
        return open_from(&lookup, AT_FDCWD, path);
    FREEING char *const start = directory == AT_FDCWD
                                    ? format_text("/proc/%d/cwd", caller)
                                    : format_text("/proc/%d/fd/%d", caller, directory);
    const int base = open(start, O_PATH | O_CLOEXEC);
    if (base < 0 && errno == EACCES)
        errno = EPERM;
    else if (base < 0 && errno == ENOENT && directory != AT_FDCWD)
        errno = EBADF;
    if (base < 0 || *path == '\0')
        return base;
    CLOSING const int owned = base;
    return open_from(&lookup, owned, path);
}

/* Linux marks the path of a file that has lost its name, as a program does in an upgrade. */
static void drop_mark(char *path, const struct stat *status)
{
    static const char mark[] = " (deleted)";
    const size_t length = strlen(path);
    if (status->st_nlink == 0 && length > strlen(mark) &&
        strcmp(path + length - strlen(mark), mark) == 0)
        path[length - strlen(mark)] = '\0';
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
    drop_mark(real, &program->status);
    program->path = format_text("%s", real);
    if (!S_ISREG(program->status.st_mode))
        return true;

    CLOSING const int content = open(handle, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    program->unreadable =
        content < 0 || read(content, program->head, sizeof(program->head) - 1) < 0;
    return true;
}

int caller_open(pid_t caller, int directory, const char *path, bool follow)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash == NULL ? path : slash + 1;
    if (follow || *name == '\0')
        return open_as(caller, directory, path);
    FREEING char *const start = format_text("%.*s", (int)(name - path), path);
    CLOSING const int parent = open_as(caller, directory, start);
    return parent < 0 ? -1 : openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
}

int caller_descriptor(pid_t caller, int descriptor)
{
    FREEING char *const status = format_text("/proc/%d/status", caller);
    const pid_t process = (pid_t)read_number_at(AT_FDCWD, status, "Tgid:");
    CLOSING const int handle = (int)syscall(SYS_pidfd_open, process, 0);
    return (int)syscall(SYS_pidfd_getfd, handle, descriptor, 0);
}

bool caller_shares_root(pid_t caller)
{
    struct file_status own;
    struct file_status theirs;
    FREEING char *const root = format_text("/proc/%d/root", caller);
    return file_status_at(AT_FDCWD, "/", &own, 0) == 0 &&
           file_status_at(AT_FDCWD, root, &theirs, 0) == 0 && own.mount_id == theirs.mount_id &&
           own.inode == theirs.inode;
}

char *caller_link(pid_t caller, const char *name)
{
    char target[PATH_MAX];
    FREEING char *const link = format_text("/proc/%d/%s", caller, name);
    const ssize_t length = readlink(link, target, sizeof(target));
    return format_text("%.*s", length < 0 ? 0 : (int)length, target);
}
