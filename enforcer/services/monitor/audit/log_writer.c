/*
 * This file gathers each record's own members as a line, and sends the lines in batches. The
 * monitor calls it, without privilege.
 */
#include "enforcer/services/monitor/audit/log_writer.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"

void log_writer_open(struct log_writer *writer, int file, json_t *record)
{
    char delivered;
    writer->file = file;
    log_writer_add(writer, record);
    log_writer_flush(writer);
    if (read(file, &delivered, 1) != 1)
        fail("the start of the run is not in the audit log, so the command never ran");
}

static size_t add_line(struct log_writer *writer, const char *members)
{
    const size_t length = members == NULL ? 0 : strlen(members);
    char *lines = length == 0 ? NULL : realloc(writer->unsent, writer->size + length + 1);
    if (lines == NULL)
        fail("cannot make an audit record");
    *(char *)mempcpy(lines + writer->size, members, length) = '\n';
    writer->unsent = lines;
    writer->size += length + 1;
    return length;
}

void log_writer_label(struct log_writer *writer, const char *object)
{
    writer->added_bytes += add_line(writer, object);
}

size_t log_writer_add(struct log_writer *writer, json_t *record)
{
    FREEING char *const members = json_dumps(record, JSON_COMPACT | JSON_EMBED);
    json_decref(record);
    return add_line(writer, members) + writer->added_bytes;
}

void log_writer_flush(struct log_writer *writer)
{
    if (writer->size > 0 && write_all(writer->file, writer->unsent, writer->size) < 0)
        fail("the audit log takes no more records, so the run was ended");
    writer->size = 0;
}

void log_writer_close(struct log_writer *writer)
{
    log_writer_flush(writer);
    close(writer->file);
    writer->file = -1;
}
