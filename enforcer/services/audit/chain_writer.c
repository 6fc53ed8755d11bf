/* This file checks a run's labels, and numbers and chains its records. */
#include "enforcer/services/audit/chain_writer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/json.h"

#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/"

enum {
    MOST_LABELS = 16,
    LONGEST_KEY = 63,
    LONGEST_VALUE = 255
};

static void add_label(json_t *labels, const char *label)
{
    const size_t length = strspn(label, KEY_CHARACTERS);
    if (length == 0 || length > LONGEST_KEY || label[length] != '=')
        fail("--label %s: expected KEY=VALUE, where KEY is up to %d letters, digits and `._-/`",
             label, LONGEST_KEY);
    FREEING char *const key = format_text("%.*s", (int)length, label);
    if (strlen(label + length + 1) > LONGEST_VALUE)
        fail("--label %s: its value is longer than %d bytes", key, LONGEST_VALUE);
    if (json_object_get(labels, key) != NULL)
        fail("--label gives %s two values", key);
    json_object_set_new(labels, key, json_text(label + length + 1));
}

static char *labels_member(word_list given)
{
    if (given.count > MOST_LABELS)
        fail("--label: a run takes at most %d", MOST_LABELS);
    json_t *labels = json_object();
    FOR_EACH(label, given)
        add_label(labels, *label);
    FREEING char *const text = json_dumps(labels, JSON_COMPACT);
    json_decref(labels);
    if (text == NULL)
        fail("cannot make an audit record");
    return given.count == 0 ? format_text("%s", "") : format_text(",\"labels\":%s", text);
}

struct chain_writer chain_writer_open(word_list labels)
{
    uint64_t id = 0;
    must(getrandom(&id, sizeof(id), 0), "choose the run's id");
    struct chain_writer writer = {.labels = labels_member(labels)};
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
