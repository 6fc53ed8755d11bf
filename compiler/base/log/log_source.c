/*
 * This file reads log files once, or follows one as it grows and is rotated.
 *
 * A compressed file is read through the program that logrotate made it with. The one library for
 * all of these formats, libarchive, would triple the time that every `ambit` command takes to load.
 */
#include "compiler/base/log/log_source.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/lib/formats/audit_chain.h"

enum {
    FOLLOW_MS = 100,
    CHUNK_SIZE = 64 << 10,
    MAGIC_SIZE = 3
};

struct source {
    int bytes;           /* from which the plain text is read */
    const char *program; /* that decompresses it, or NULL */
    pid_t child;
};

struct dated_file {
    const char *path;
    char first_time[sizeof("2000-01-01T00:00:00.000Z")];
    struct timespec changed;
};

static const char *decompressor_for(const char *start, ssize_t size)
{
    static const char *const formats[][2] = {
        {"\x1f\x8b\x08", "gzip"}, {"\x28\xb5\x2f", "zstd"}, {"\xfd\x37\x7a", "xz"},
        {"BZh", "bzip2"},         {"\x04\x22\x4d", "lz4"},
    };
    for (size_t i = 0; i < COUNT_OF(formats) && size >= MAGIC_SIZE; i++)
        if (memcmp(start, formats[i][0], MAGIC_SIZE) == 0)
            return formats[i][1];
    return NULL;
}

static const char *cannot_read(struct arena *arena, const char *path, const char *reason)
{
    return arena_format(arena, "cannot read `%s`: %s", path, reason);
}

/* Returns 0, or an error number. The program's own messages could hold the file's bytes. */
static int start_decompressor(struct source *source)
{
    CLOSING const int file = source->bytes;
    int ends[2];
    source->bytes = -1;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return errno;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, file, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    const int error = posix_spawnp(&source->child, source->program, &actions, NULL,
                                   (char *[]){(char *)source->program, "-dc", NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error != 0)
        close(ends[0]);
    else
        source->bytes = ends[0];
    return error;
}

static const char *source_open(struct arena *arena, const char *path, struct source *source)
{
    char start[MAGIC_SIZE];
    *source = (struct source){.bytes = strcmp(path, "-") == 0
                                           ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                           : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC)};
    if (source->bytes < 0)
        return cannot_read(arena, path, strerror(errno));
    source->program = decompressor_for(start, pread(source->bytes, start, sizeof(start), 0));
    const int error = source->program == NULL ? 0 : start_decompressor(source);
    if (error == 0)
        return NULL;
    return cannot_read(arena, path,
                       arena_format(arena, "it needs the program %s, which cannot be started: %s",
                                    source->program, strerror(error)));
}

/* Returns false if the decompressor has failed. */
static bool source_close(const struct source *source)
{
    int status = 0;
    close(source->bytes);
    return source->program == NULL || (waitpid(source->child, &status, 0) > 0 && status == 0);
}

static const char *read_to_end(int file, struct log_reader *reader)
{
    char bytes[CHUNK_SIZE];
    ssize_t size = 0;
    while ((size = read(file, bytes, sizeof(bytes))) > 0) {
        if (reader->lines + reader->size == 0 && decompressor_for(bytes, size) != NULL)
            return "it is compressed; give the file's name, or decompress it first";
        log_reader_feed(reader, bytes, (size_t)size);
    }
    return size < 0 ? strerror(errno) : NULL;
}

/* A file that has no record near its start, or that cannot be read, comes first. */
static void find_first_time(struct arena *arena, struct dated_file *file)
{
    static const char opening[] = CHAIN_OPENING "\"";
    char bytes[CHUNK_SIZE];
    struct source source;
    if (source_open(arena, file->path, &source) != NULL)
        return;
    const ssize_t size = read(source.bytes, bytes, sizeof(bytes));
    const char *found = size <= 0 ? NULL : memmem(bytes, (size_t)size, opening, strlen(opening));
    if (found != NULL && found + strlen(opening) + sizeof(file->first_time) <= bytes + size)
        memcpy(file->first_time, found + strlen(opening), sizeof(file->first_time) - 1);
    (void)source_close(&source);
}

static int oldest_first(const void *left, const void *right)
{
    const struct dated_file *a = left;
    const struct dated_file *b = right;
    const int order = strcmp(a->first_time, b->first_time);
    if (order != 0)
        return order;
    if (a->changed.tv_sec != b->changed.tv_sec)
        return a->changed.tv_sec < b->changed.tv_sec ? -1 : 1;
    if (a->changed.tv_nsec != b->changed.tv_nsec)
        return a->changed.tv_nsec < b->changed.tv_nsec ? -1 : 1;
    return strcmp(a->path, b->path);
}

/* What is not a regular file can be read only once, so with one of those the given order stays. */
static struct dated_file *in_order(struct arena *arena, text_list paths)
{
    struct dated_file *files = arena_alloc(arena, paths.count, sizeof(*files));
    bool can_sort = paths.count > 1;
    for (size_t i = 0; i < paths.count; i++) {
        struct stat status = {0};
        can_sort &= strcmp(paths.items[i], "-") != 0 && stat(paths.items[i], &status) == 0 &&
                    S_ISREG(status.st_mode);
        files[i] = (struct dated_file){.path = paths.items[i], .changed = status.st_mtim};
    }
    for (size_t i = 0; can_sort && i < paths.count; i++)
        find_first_time(arena, &files[i]);
    if (can_sort)
        qsort(files, paths.count, sizeof(*files), oldest_first);
    return files;
}

static const char *read_file(struct arena *arena, const char *path, bool rewinds,
                             struct log_reader *reader)
{
    struct source source;
    const char *failure = source_open(arena, path, &source);
    if (failure != NULL)
        return failure;
    const char *fault = read_to_end(source.bytes, reader);
    const int original = strcmp(path, "-") == 0 ? STDIN_FILENO : source.bytes;
    const bool is_reopened = source.program != NULL && original != STDIN_FILENO;
    if (fault == NULL && rewinds && !is_reopened && lseek(original, 0, SEEK_SET) < 0)
        fault = "--last needs a regular file";
    if (!source_close(&source) && fault == NULL)
        log_reader_complain(reader, "the compressed file is damaged or cut short after this line");
    log_reader_end_file(reader);
    return fault == NULL ? NULL : cannot_read(arena, path, fault);
}

const char *log_read(struct arena *arena, text_list paths, bool rewinds, struct log_reader *reader)
{
    const struct dated_file *files = in_order(arena, paths);
    const char *failure = NULL;
    reader->skips_repeats = paths.count > 1;
    for (size_t i = 0; i < paths.count && failure == NULL; i++) {
        reader->file = paths.count > 1 ? files[i].path : NULL;
        failure = read_file(arena, files[i].path, rewinds, reader);
    }
    return failure;
}

static bool was_replaced(const char *path, int file)
{
    struct stat named;
    struct stat held;
    if (stat(path, &named) < 0 || fstat(file, &held) < 0)
        return false;
    return named.st_ino != held.st_ino || named.st_dev != held.st_dev ||
           named.st_size < lseek(file, 0, SEEK_CUR);
}

static const char *start_over(const char *path, int file, struct log_reader *reader)
{
    CLOSING const int fresh = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fresh < 0 || dup3(fresh, file, O_CLOEXEC) < 0)
        return strerror(errno);
    log_reader_end_file(reader);
    return NULL;
}

/* The pause also watches the output, so that `| head` ends the command while the log is quiet. */
const char *log_follow(struct arena *arena, const char *path, struct log_reader *reader, FILE *out)
{
    struct stat status;
    if (strcmp(path, "-") == 0 || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return "--follow needs the name of a regular file";
    CLOSING const int file = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    const char *fault = file < 0 ? strerror(errno) : NULL;
    reader->skips_repeats = true;
    while (fault == NULL) {
        const bool replaced = was_replaced(path, file);
        fault = read_to_end(file, reader);
        if (fault == NULL && replaced)
            fault = start_over(path, file, reader);
        if (fault == NULL &&
            (fflush(out) != 0 || poll(&(struct pollfd){fileno(out), 0, 0}, 1, FOLLOW_MS) > 0))
            return NULL;
    }
    return cannot_read(arena, path, fault);
}
