/*
 * A sink is the open destination of an audit log. The audit service uses it with the caller's
 * rights. A record that cannot be delivered ends the service, and so the run.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "enforcer/lib/formats/audit_destination.h"

/* How long a destination may take nothing before the run is ended. */
enum {
    SINK_PATIENCE_MS = 10000
};

struct sink {
    struct destination destination;
    const char *label; /* for messages: the destination, and what named it */
    int directory;     /* that holds the destination, or -1 for a descriptor */
    const char *name;  /* in that directory */
    int stream;        /* the pipe or socket; -1 for a file, which is opened for each append */
    int socket_type;   /* 0 for a pipe or a file */
    bool quiet;
    bool has_appended;
    bool is_held_open; /* by a process that has outlasted the wait for it */
};

/* log_file.c. `lines` are whole. */
void log_file_open(struct sink *sink);
void log_file_append(struct sink *sink, const char *lines, size_t size);

/* log_stream.c, for every other kind. */
void log_stream_open(struct sink *sink);
void log_stream_send(struct sink *sink, const char *lines, size_t size);

/* destination_path.c. The first fills in `directory` and `name`, and follows no symbolic link. */
void sink_find_directory(struct sink *sink);
/* Fails with the reason in errno, or because `name` in `directory` is a symbolic link. */
_Noreturn void sink_fail_to_open(const struct sink *sink, int directory, const char *name);
void sink_refuse_standard_stream(const struct sink *sink, int file);
