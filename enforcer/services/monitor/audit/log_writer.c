/*
 * This file adds the time, the sequence number and the hash to each record, and appends it to the
 * log. The monitor calls it, without privilege.
 */
#include "enforcer/services/monitor/audit/log_writer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"

void log_writer_open(struct log_writer *writer, int file)
{
    uint64_t id = 0;
    must(getrandom(&id, sizeof(id), 0), "choose the run's id");
    *writer = (struct log_writer){.file = file};
    (void)snprintf(writer->run, sizeof(writer->run), "%016" PRIx64, id);
}

/* The record's own members follow those that every record has. The last brace is left off. */
static char *body_of(const struct log_writer *writer, const json_t *record)
{
    struct timespec now;
    struct tm parts;
    char seconds[sizeof("2000-01-01T00:00:00")] = "";
    must(clock_gettime(CLOCK_REALTIME, &now), "read the clock");
    (void)strftime(seconds, sizeof(seconds), "%FT%T", gmtime_r(&now.tv_sec, &parts));
    FREEING char *const members = json_dumps(record, JSON_COMPACT | JSON_EMBED);
    if (members == NULL)
        fail("cannot make an audit record");
    return format_text(CHAIN_OPENING "\"%s.%03ldZ\",\"run\":\"%s\",\"seq\":%" PRIu64 ",%s", seconds,
                       now.tv_nsec / 1000000, writer->run, writer->sequence, members);
}

size_t log_writer_add(struct log_writer *writer, json_t *record)
{
    FREEING char *const body = body_of(writer, record);
    const size_t length = strlen(body) + CHAIN_TAIL + 1;
    json_decref(record);
    chain_link(writer->hash, body, strlen(body), writer->hash);
    char *lines = realloc(writer->unwritten, writer->size + length + 1);
    if (lines == NULL)
        fail("cannot hold an audit record: %m");
    (void)snprintf(lines + writer->size, length + 1, "%s" CHAIN_SEAL "%s" CHAIN_CLOSING "\n", body,
                   writer->hash);
    writer->unwritten = lines;
    writer->size += length;
    writer->sequence++;
    return length;
}

/* One append of whole lines, which the kernel does not mix with another run's. */
void log_writer_flush(struct log_writer *writer)
{
    if (writer->size > 0 && write_all(writer->file, writer->unwritten, writer->size) < 0)
        fail("cannot write the audit log, so the run was ended: %m");
    writer->size = 0;
}

void log_writer_close(struct log_writer *writer)
{
    log_writer_flush(writer);
    must(close(writer->file), "write the audit log");
    writer->file = -1;
}
