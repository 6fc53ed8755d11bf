/*
 * This file appends records to a log that logrotate may rename, compress, or copy and truncate at
 * any moment. The audit service calls it with the caller's rights.
 *
 * Lines count as written only once no rotation can lose them:
 *
 *  1. The file is opened by its name, appended to, and closed.
 *  2. `copytruncate` holds the file open for writing from before its copy until after it has
 *     truncated. The kernel grants a read lease only while nobody has a file open for writing, so
 *     the service waits until it gets one, and gives it back at once.
 *  3. The lines must then still be in the file of that name. If so, any rotation comes after them,
 *     and takes them along. If not, they may have missed the copy, so they are appended again.
 *
 * Thus a rotation may repeat lines in the next file, and `ambit log` skips such repeats.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/lib/formats/audit_chain.h"
#include "enforcer/services/audit/sink.h"

enum {
    OPEN_FLAGS = O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
    PAUSE_MS = 2,
    CREATION_MS = 250, /* for logrotate to make the next file, which it wants to do itself */
    COPYING_MS = 2000, /* for `copytruncate`, and one more for each of the next number */
    BYTES_COPIED_EACH_MS = 32 << 10,
    MOST_REPEATS = 100
};

static void check_file(const struct sink *sink, int file, struct stat *status)
{
    must(fstat(file, status), "examine the audit log");
    if (!S_ISREG(status->st_mode))
        fail("%s: it is not a regular file", sink->label);
    if (status->st_nlink > 1)
        fail("%s: it has another hard link, through which it could be changed; name a new "
             "file",
             sink->label);
}

/* Another run's lease is over at once. logrotate makes a file first, and then gives it an owner. */
static int open_to_append(const struct sink *sink, bool is_first)
{
    for (const int64_t began = now_ms();; (void)poll(NULL, 0, PAUSE_MS)) {
        const int64_t waited = now_ms() - began;
        const int creates = is_first || waited >= CREATION_MS ? O_CREAT : 0;
        const int file = openat(sink->directory, sink->name,
                                O_WRONLY | O_APPEND | OPEN_FLAGS | creates, S_IRUSR | S_IWUSR);
        const bool may_pass =
            errno == EWOULDBLOCK || (!is_first && (errno == ENOENT || errno == EACCES));
        if (file >= 0 || !may_pass || waited >= SINK_PATIENCE_MS)
            return file;
    }
}

void log_file_open(struct sink *sink)
{
    struct stat status;
    sink_find_directory(sink);
    if (fstatat(sink->directory, sink->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
        fail("%s: it is not a regular file; if you made it yourself, put `%s` before it",
             sink->label, S_ISFIFO(status.st_mode) ? "pipe:" : "unix:");
    CLOSING const int file = open_to_append(sink, true);
    if (file < 0)
        sink_fail_to_open(sink, sink->directory, sink->name);
    check_file(sink, file, &status);
    sink_refuse_standard_stream(sink, file);
}

/*
 * Step 2. Only the file's owner gets a lease, and not on every file system; there the step is left
 * out. A process that simply keeps the log open is waited for once.
 */
static void await_other_writers(struct sink *sink, int reader, off_t size)
{
    const int64_t deadline = now_ms() + COPYING_MS + size / BYTES_COPIED_EACH_MS;
    while (fcntl(reader, F_SETLEASE, F_RDLCK) < 0) {
        if (errno != EAGAIN || sink->is_held_open)
            return;
        sink->is_held_open = now_ms() >= deadline;
        if (sink->is_held_open && !sink->quiet)
            notice("%s: another process keeps it open for writing, so this run was held "
                   "up; records are lost if that process truncates it",
                   sink->label);
        (void)poll(NULL, 0, PAUSE_MS);
    }
    must(fcntl(reader, F_SETLEASE, F_UNLCK), "give back the lease on the audit log");
    sink->is_held_open = false;
}

/*
 * A crash or a full disk can leave a last line without its end. Another run's append looks the same
 * while it is under way, but that one has moved the end on by the time that no writer is left.
 */
static bool ends_within_line(struct sink *sink)
{
    CLOSING const int reader = openat(sink->directory, sink->name, O_RDONLY | OPEN_FLAGS);
    const off_t end = reader < 0 ? 0 : lseek(reader, 0, SEEK_END);
    char last = '\n';
    if (end <= 0 || pread(reader, &last, 1, end - 1) != 1 || last == '\n')
        return false;
    await_other_writers(sink, reader, end);
    return lseek(reader, 0, SEEK_END) == end;
}

/* Step 1, as one append, which the kernel does not mix with another run's. Returns its end. */
static off_t append(const struct sink *sink, const char *lines, size_t size, struct stat *status)
{
    const int file = open_to_append(sink, false);
    if (file >= 0)
        check_file(sink, file, status);
    const off_t end = file < 0 || write_all(file, lines, size) < 0 ? -1 : lseek(file, 0, SEEK_CUR);
    if (end < 0 || close(file) < 0)
        fail("cannot write the audit log, so the run was ended: %m");
    return end;
}

/* Steps 2 and 3. The last line's hash stands for all; in a file that cannot be read, the size. */
static bool has_stayed(struct sink *sink, const char *lines, size_t size, off_t end,
                       const struct stat *written)
{
    char tail[CHAIN_TAIL];
    const size_t length = MIN(size, sizeof(tail));
    CLOSING const int reader = openat(sink->directory, sink->name, O_RDONLY | OPEN_FLAGS);
    if (reader < 0 && errno != ENOENT && errno != EACCES)
        fail("cannot read the audit log back, so the run was ended: %m");
    if (reader >= 0)
        await_other_writers(sink, reader, end);
    struct stat named;
    if (fstatat(sink->directory, sink->name, &named, AT_SYMLINK_NOFOLLOW) < 0) {
        if (errno != ENOENT)
            fail("cannot examine the audit log, so the run was ended: %m");
        return false;
    }
    if (named.st_ino != written->st_ino || named.st_dev != written->st_dev || named.st_size < end)
        return false;
    return reader < 0 || ((size_t)must(pread(reader, tail, length, end - (off_t)length),
                                       "read the audit log back") == length &&
                          memcmp(tail, lines + size - length, length) == 0);
}

void log_file_append(struct sink *sink, const char *lines, size_t size)
{
    struct stat written = {0};
    if (!sink->has_appended && ends_within_line(sink))
        append(sink, "\n", 1, &written);
    sink->has_appended = true;
    for (int attempt = 0; attempt < MOST_REPEATS; attempt++)
        if (has_stayed(sink, lines, size, append(sink, lines, size, &written), &written))
            return;
    fail("the audit log is replaced as fast as it is written, so the run was ended");
}
