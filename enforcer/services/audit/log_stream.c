/*
 * This file sends records to a pipe, a Unix socket, a syslog daemon or the journal. The audit
 * service calls it with the caller's rights. A reader that is behind holds the run up, and one that
 * is gone or stuck ends it.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/services/audit/sink.h"

enum {
    PAUSE_MS = 10
};

static void take_descriptor(struct sink *sink)
{
    char *end = NULL;
    const unsigned long number = strtoul(sink->destination.path, &end, 10);
    struct stat status;
    /* What the launcher left open has come through an exec. Ambit's own would not have. */
    if (end == sink->destination.path || *end != '\0' || number > INT_MAX ||
        fcntl((int)number, F_GETFD) != 0 || fstat((int)number, &status) < 0)
        fail("%s: no such descriptor is open; sudo closes them, so use pipe:FIFO there",
             sink->label);
    sink->stream = (int)number;
    socklen_t size = sizeof(sink->socket_type);
    if (S_ISSOCK(status.st_mode))
        must(getsockopt(sink->stream, SOL_SOCKET, SO_TYPE, &sink->socket_type, &size),
             "examine the audit socket");
    else if (!S_ISFIFO(status.st_mode) || (fcntl(sink->stream, F_GETFL) & O_ACCMODE) == O_RDONLY)
        fail("%s: it is not a socket, nor a pipe that is open for writing; give a file by "
             "its name",
             sink->label);
}

static void require_type(const struct sink *sink, mode_t type)
{
    struct stat status;
    if (fstatat(sink->directory, sink->name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        S_ISLNK(status.st_mode))
        sink_fail_to_open(sink, sink->directory, sink->name);
    if ((status.st_mode & S_IFMT) != type)
        fail("%s: it is not a %s", sink->label, type == S_IFIFO ? "named pipe" : "socket");
}

static void open_pipe(struct sink *sink)
{
    require_type(sink, S_IFIFO);
    sink->stream = openat(sink->directory, sink->name,
                          O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (sink->stream < 0 && errno == ENXIO)
        fail("%s: nobody reads it; start its reader first", sink->label);
    if (sink->stream < 0)
        sink_fail_to_open(sink, sink->directory, sink->name);
}

/* `connect` has no form that takes a directory, so the working directory is the socket's. */
static int connect_by_name(const struct sink *sink)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct stat status;
    if (strlen(sink->name) >= sizeof(address.sun_path))
        fail("%s: the socket's name is too long", sink->label);
    memcpy(address.sun_path, sink->name, strlen(sink->name));
    if (lstat(sink->name, &status) == 0 && S_ISLNK(status.st_mode))
        sink_fail_to_open(sink, sink->directory, sink->name);
    return connect(sink->stream, (const struct sockaddr *)&address, sizeof(address));
}

static void open_socket(struct sink *sink)
{
    static const int types[] = {SOCK_DGRAM, SOCK_STREAM, SOCK_SEQPACKET};
    const size_t count = sink->destination.kind == DESTINATION_SOCKET ? COUNT_OF(types) : 1;
    const struct timeval patience = {.tv_sec = SINK_PATIENCE_MS / 1000};
    require_type(sink, S_IFSOCK);
    must(fchdir(sink->directory), "enter the directory of the audit socket");
    for (size_t i = 0; i < count; i++) {
        close_owned(&sink->stream);
        sink->socket_type = types[i];
        sink->stream = must(socket(AF_UNIX, types[i] | SOCK_CLOEXEC, 0), "make a socket");
        must(setsockopt(sink->stream, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)),
             "bound the wait for the audit socket");
        if (connect_by_name(sink) == 0)
            return;
        if (errno != EPROTOTYPE)
            break;
    }
    sink_fail_to_open(sink, sink->directory, sink->name);
}

void log_stream_open(struct sink *sink)
{
    if (sink->destination.kind == DESTINATION_DESCRIPTOR) {
        take_descriptor(sink);
    } else {
        sink_find_directory(sink);
        (sink->destination.kind == DESTINATION_PIPE ? open_pipe : open_socket)(sink);
    }
    sink_refuse_standard_stream(sink, sink->stream);
}

static _Noreturn void give_up(const struct sink *sink)
{
    if (errno == EAGAIN)
        fail("the reader of the audit log %s has taken nothing for %d s, so the run was ended",
             sink->destination.spelling, SINK_PATIENCE_MS / 1000);
    fail("cannot write the audit log %s, so the run was ended: %m", sink->destination.spelling);
}

/*
 * A daemon that restarts makes a new datagram socket. A broken connection is never made again,
 * since what it still held is lost.
 */
static bool may_reconnect(const struct sink *sink)
{
    return sink->socket_type == SOCK_DGRAM && sink->directory >= 0 &&
           (errno == ECONNREFUSED || errno == ENOTCONN || errno == ECONNRESET);
}

/* Returns how many bytes were taken. After `poll`, a pipe takes PIPE_BUF without blocking. */
static size_t send_some(const struct sink *sink, const char *bytes, size_t size)
{
    for (const int64_t deadline = now_ms() + SINK_PATIENCE_MS;;) {
        const int ready =
            must(poll(&(struct pollfd){sink->stream, POLLOUT, 0}, 1, SINK_PATIENCE_MS),
                 "wait for the reader of the audit log");
        ssize_t sent = -1;
        errno = EAGAIN;
        if (ready > 0)
            sent = sink->socket_type == 0
                       ? write(sink->stream, bytes, MIN(size, PIPE_BUF))
                       : send(sink->stream, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent >= 0)
            return (size_t)sent;
        if (now_ms() >= deadline || (errno != EAGAIN && !may_reconnect(sink)))
            give_up(sink);
        if (errno != EAGAIN && connect_by_name(sink) < 0)
            (void)poll(NULL, 0, PAUSE_MS);
    }
}

/* Runs may share a pipe, which keeps only small writes apart. The holder's own wait is bounded. */
static void lock_pipe(const struct sink *sink, short type)
{
    if (sink->socket_type == 0)
        must(fcntl(sink->stream, F_SETLKW, &(struct flock){.l_type = type}), "lock the audit pipe");
}

/* 86 is the facility authpriv and the severity info. */
static void send_datagram(const struct sink *sink, const char *line, int length)
{
    const enum destination_kind kind = sink->destination.kind;
    const char *head = kind == DESTINATION_SYSLOG ? "<86>ambit: " : "";
    if (kind == DESTINATION_JOURNAL)
        head = "SYSLOG_IDENTIFIER=ambit\nSYSLOG_FACILITY=10\nPRIORITY=6\nMESSAGE=";
    FREEING char *const datagram =
        format_text("%s%.*s%s", head, length, line, kind == DESTINATION_SYSLOG ? "" : "\n");
    send_some(sink, datagram, strlen(datagram));
}

void log_stream_send(struct sink *sink, const char *lines, size_t size)
{
    const char *const end = lines + size;
    if (sink->socket_type == 0 || sink->socket_type == SOCK_STREAM) {
        lock_pipe(sink, F_WRLCK);
        while (lines < end)
            lines += send_some(sink, lines, (size_t)(end - lines));
        lock_pipe(sink, F_UNLCK);
    }
    while (lines < end) {
        const char *line_end = memchr(lines, '\n', (size_t)(end - lines));
        send_datagram(sink, lines, (int)(line_end - lines));
        lines = line_end + 1;
    }
}
