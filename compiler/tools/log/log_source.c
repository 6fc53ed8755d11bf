/* This file reads a log file once, or follows it as it grows and is rotated. */
#include "compiler/tools/log/log_source.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FOLLOW_MS = 100,
    ID_SIZE = 17
};

const char *log_read(int file, struct log_reader *reader)
{
    char bytes[64 << 10];
    ssize_t size = 0;
    while ((size = read(file, bytes, sizeof(bytes))) > 0)
        log_reader_feed(reader, bytes, (size_t)size);
    return size < 0 ? strerror(errno) : NULL;
}

static void note_start(void *id, const struct entry *entry)
{
    if (has_text(entry->record, "event", "start"))
        memcpy(id, text_in(entry->record, "run"), ID_SIZE);
}

const char *log_find_last(struct arena *arena, int file, const char **run)
{
    char *id = arena_alloc(arena, ID_SIZE, 1);
    struct log_reader reader = {.take = note_start, .context = id};
    const char *fault = log_read(file, &reader);
    log_reader_end(&reader);
    *run = id;
    return fault == NULL && lseek(file, 0, SEEK_SET) < 0 ? "--last needs a regular file" : fault;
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
    const int fresh = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fresh < 0 || dup3(fresh, file, O_CLOEXEC) < 0)
        return strerror(errno);
    close(fresh);
    log_reader_end(reader);
    *reader = (struct log_reader){.take = reader->take, .context = reader->context};
    return NULL;
}

/* The pause also watches the output, so that `| head` ends the command while the log is quiet. */
const char *log_follow(const char *path, int file, struct log_reader *reader, FILE *out)
{
    for (;;) {
        const bool replaced = was_replaced(path, file);
        const char *fault = log_read(file, reader);
        if (fault == NULL && replaced)
            fault = start_over(path, file, reader);
        if (fault != NULL || fflush(out) != 0 ||
            poll(&(struct pollfd){fileno(out), 0, 0}, 1, FOLLOW_MS) > 0)
            return fault;
    }
}
