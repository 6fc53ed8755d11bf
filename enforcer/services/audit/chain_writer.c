/* This file labels, numbers and chains a run's records. */
#include "enforcer/services/audit/chain_writer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/labels.h"

void chain_writer_label(struct chain_writer *writer, const char *object)
{
    free(writer->labels);
    writer->labels = format_text(",\"labels\":%s", object);
}

struct chain_writer chain_writer_open(word_list labels)
{
    uint64_t id = 0;
    must(getrandom(&id, sizeof(id), 0), "choose the run's id");
    char *fault = NULL;
    FREEING char *const object = labels_to_json(labels, &fault);
    if (object == NULL)
        fail("--%s", fault);
    struct chain_writer writer = {.labels = format_text("%s", "")};
    if (labels.count > 0)
        chain_writer_label(&writer, object);
    (void)snprintf(writer.run, sizeof(writer.run), "%016" PRIx64, id);
    return writer;
}

/* The last brace is left off. */
static char *body_of(const struct chain_writer *writer, const char *members)
{
    struct timespec now;
    struct tm parts;
    char seconds[sizeof("2000-01-01T00:00:00")] = "";
    must(clock_gettime(CLOCK_REALTIME, &now), "read the clock");
    (void)strftime(seconds, sizeof(seconds), "%FT%T", gmtime_r(&now.tv_sec, &parts));
    return format_text(CHAIN_OPENING "\"%s.%03ldZ\",\"run\":\"%s\",\"seq\":%" PRIu64 ",%s%s",
                       seconds, now.tv_nsec / 1000000, writer->run, writer->sequence, members,
                       writer->labels);
}

void chain_writer_add(struct chain_writer *writer, const char *members)
{
    FREEING char *const body = body_of(writer, members);
    const size_t length = strlen(body) + CHAIN_TAIL + 1;
    chain_link(writer->hash, body, strlen(body), writer->hash);
    char *lines = realloc(writer->lines, writer->size + length + 1);
    if (lines == NULL)
        fail("cannot hold an audit record: %m");
    (void)snprintf(lines + writer->size, length + 1, "%s" CHAIN_SEAL "%s" CHAIN_CLOSING "\n", body,
                   writer->hash);
    writer->lines = lines;
    writer->size += length;
    writer->sequence++;
}
