/*
 * This file finds an audit destination without following links, and holds the checks that all kinds
 * share. The audit service calls it with the caller's rights.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/services/audit/sink.h"

void sink_fail_to_open(const struct sink *sink, int directory, const char *name)
{
    const int error = errno;
    char target;
    if (readlinkat(directory, name, &target, 1) > 0)
        fail("%s: %s is a symbolic link, which an earlier workload could have made; give "
             "the real path",
             sink->label, name);
    fail("%s: %s", sink->label, strerror(error));
}

static int open_directory(const struct sink *sink, int parent, const char *name)
{
    const int directory = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0)
        sink_fail_to_open(sink, parent, name);
    return directory;
}

/* Any directory on the way may have been some workload's, so no link is followed at all. */
void sink_find_directory(struct sink *sink)
{
    const char *rest = sink->destination.path;
    sink->directory = open_directory(sink, AT_FDCWD, *rest == '/' ? "/" : ".");
    for (const char *slash; (slash = strchr(rest, '/')) != NULL; rest = slash + 1) {
        FREEING char *const name = format_text("%.*s", (int)(slash - rest), rest);
        CLOSING const int parent = sink->directory;
        sink->directory = open_directory(sink, parent, *name == '\0' ? "." : name);
    }
    sink->name = *rest == '\0' ? "." : rest;
}

void sink_refuse_standard_stream(const struct sink *sink, int file)
{
    struct stat log;
    struct stat stream;
    must(fstat(file, &log), "examine the audit log");
    for (int number = 0; number < 3; number++)
        if (fstat(number, &stream) == 0 && stream.st_dev == log.st_dev &&
            stream.st_ino == log.st_ino)
            fail("%s: it is also a standard stream, which the workload gets; name a file "
                 "of its own",
                 sink->label);
}
