#include "enforcer/services/monitor/audit/journal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"

void journal_open(struct journal *journal, int file)
{
    uint64_t id = 0;
    must(getrandom(&id, sizeof(id), 0), "choose the run's id");
    *journal = (struct journal){.file = file};
    (void)snprintf(journal->run, sizeof(journal->run), "%016" PRIx64, id);
}

/* The record's own members follow those that every record has. The last brace is left off. */
static char *body_of(const struct journal *journal, const json_t *record)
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
                       now.tv_nsec / 1000000, journal->run, journal->sequence, members);
}

size_t journal_add(struct journal *journal, json_t *record)
{
    FREEING char *const body = body_of(journal, record);
    const size_t length = strlen(body) + CHAIN_TAIL + 1;
    json_decref(record);
    chain_link(journal->hash, body, strlen(body), journal->hash);
    char *lines = realloc(journal->unwritten, journal->size + length + 1);
    if (lines == NULL)
        fail("cannot hold an audit record: %m");
    (void)snprintf(lines + journal->size, length + 1, "%s" CHAIN_SEAL "%s" CHAIN_CLOSING "\n", body,
                   journal->hash);
    journal->unwritten = lines;
    journal->size += length;
    journal->sequence++;
    return length;
}

/* One append of whole lines, which the kernel does not mix with another run's. */
void journal_flush(struct journal *journal)
{
    if (journal->size > 0 && write_all(journal->file, journal->unwritten, journal->size) < 0)
        fail("cannot write the audit log, so the run was ended: %m");
    journal->size = 0;
}

void journal_close(struct journal *journal)
{
    journal_flush(journal);
    must(close(journal->file), "write the audit log");
    journal->file = -1;
}
